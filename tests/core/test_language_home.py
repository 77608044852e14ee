"""Patterns and word lists in Chinese belong in core/language, where a new language can be added in one place."""

import ast
import re
from pathlib import Path

import yabby

SOURCE = Path(yabby.__file__).parent
NOT_PATTERNS = {
    "简体中文",  # The names of yabby's languages.
    "繁體中文",
    "龘靐齉爨",  # A search that no mail should match.
    "{host} refused the name or the password. Most providers want an app password (授权码).",
}


def chinese_strings(folder):
    """Return each string in the folder's code that has a Chinese character, with its file. Docstrings do not count."""
    found = []
    for path in folder.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(text))) if re.search("[一-鿿]", text := path.read_text("utf-8")) else []
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        strings = [str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
        found += [(path, string) for string in strings if re.search("[一-鿿]", string)]
    return found


def test_chinese_patterns_are_only_in_core_language():
    found = [(path, string) for path, string in chinese_strings(SOURCE) if string not in NOT_PATTERNS]
    places = {path.relative_to(SOURCE).parts[:2] for path, _ in found}
    # The built-in skills' scripts run in the sandbox, where they cannot import yabby.
    assert {each for each in places if each[0] != "skills"} == {("core", "language")}
