"""Writes skills for tests."""

import json


def skill_text(name, description="Looks up the tides.", body="Follow the MOON.", head="", **openclaw):
    hosts = openclaw.pop("hosts", None)
    metadata = {**({"openclaw": openclaw} if openclaw else {}), **({"yabby": {"hosts": hosts}} if hosts else {})}
    lines = [
        f"name: {name}",
        f"description: {description}",
        head,
        (f"metadata: {json.dumps(metadata)}" if metadata else ""),
    ]
    return "\n".join(["---", *filter(None, lines), "---", body, ""])


def put_skill(folder, name, files=None, **options):
    """Write a skill into the skills folder `folder`, and return the skill's own folder."""
    for path, content in {"SKILL.md": skill_text(name, **options), **(files or {})}.items():
        (file := folder / name / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name
