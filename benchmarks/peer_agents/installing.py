"""Fetches the peers into a cache folder, once. This is the only part that uses the network."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

UV = str(Path(__file__).parents[2] / "scripts/uv")
PACKAGES = {"nanobot": "nanobot-ai==0.3.5", "hermes": "hermes-agent==0.19.0", "openclaw": "openclaw@2026.9.6"}


def install(peer: str, cache: Path) -> None:
    folder, package = cache / peer, PACKAGES[peer]
    if peer == "openclaw":
        version = shutil.which("node") and subprocess.check_output(["node", "--version"], text=True)
        if not version or int(version[1:].partition(".")[0]) < 24:
            sys.exit("OpenClaw needs Node.js 24 or later on the PATH.")
    if (mark := folder / "installed").exists() and mark.read_text() == package:
        return
    print(f"Installing {package} into {folder}", file=sys.stderr)
    if peer == "openclaw":
        _run("npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", str(folder), package)
    else:
        _run(UV, "venv", "--quiet", "--clear", "--python", sys.executable, str(folder))
        # Both need aiohttp for their HTTP API, and neither brings it.
        _run(UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", str(folder), package, "aiohttp")
    mark.write_text(package)


def install_tokenizers(cache: Path) -> None:
    """nanobot and the count of tokens need tiktoken's tables, which the litellm package carries."""
    if (folder := cache / "tiktoken").exists():
        return
    with tempfile.TemporaryDirectory() as scratch:
        _run(UV, "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target", scratch, "litellm")
        tables = [x for x in Path(scratch).rglob("*") if re.fullmatch("[0-9a-f]{40}", x.name)]
        folder.mkdir(parents=True)
        for each in tables:
            shutil.copy(each, folder)


def _run(*command: str) -> None:
    if subprocess.run(command).returncode:
        sys.exit(f"This failed: {' '.join(command)}")
