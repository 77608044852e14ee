"""Writes small programs and Python packages for commands to run and install."""

import zipfile


def put_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(body if body.startswith("#!") else f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def put_wheel(folder, name, files=None):
    """Write a wheel whose module and program are both called `name`, and return its file's name."""
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": "def main():\n    print('HIGH WATER')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{info}/RECORD": "",
        **(files or {}),
    }
    with zipfile.ZipFile(path := folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        for each, text in files.items():
            wheel.writestr(each, text)
    return path.name
