"""Finds the name that a prompt file gives the agent."""

import re

_OWN_NAME = r"(?i:\b(?:my name is|your name is|I am called|you are called)) |[我你]的名字(?:是|叫)|[我你]叫"
_NAME = r"[*“\"「 ]*([^\W\d_][\w-]{0,30})"


def agent_names_in(text: str, has_name_field: bool) -> list[str]:
    """Return each name. In a file that `has_name_field`, a line such as "Name: Ada" counts too."""
    signs = [_OWN_NAME, r"\b(?:I am|I'm|You are|You're) (?=\**[A-Z][a-z]+\**[,.\n])"]
    if has_name_field:
        signs.append(r"^[-* ]*(?i:name|名字|名[称稱])\**[:：]")
    return re.findall(rf"(?:{'|'.join(signs)}){_NAME}", text, re.M)
