"""The rules about the source's shape that import-linter cannot check."""

import ast
from collections import Counter

from support.paths import ROOT

# The bundled skills' scripts and yabby_tools run in the sandbox, apart from the rest.
MODULES = [x for x in (ROOT / "src/yabby").rglob("*.py") if "/yabby/skills/" not in str(x) and x.stem != "yabby_tools"]


def test_no_folder_has_more_than_25_modules():
    sizes = Counter(each.parent for each in MODULES if each.stem != "__init__")
    assert [str(folder) for folder, size in sizes.items() if size > 25] == []


def test_no_two_public_classes_share_a_name():
    bodies = [node for each in MODULES for node in ast.parse(each.read_bytes()).body]
    names = Counter(node.name for node in bodies if isinstance(node, ast.ClassDef) and not node.name.startswith("_"))
    assert [name for name, count in names.items() if count > 1] == []
