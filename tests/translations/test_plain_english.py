"""Code that speaks to the owner must give a `Notice`, since a plain string cannot be translated."""

import ast
import re
from fnmatch import fnmatch

import pytest

from support.translations import script

NOT_FOR_THE_OWNER = (
    "skills/*",  # scripts that the model runs
    "testing/*",
    "gateway/http/completions.py",  # these three answer programs
    "gateway/http/webhooks.py",
    "gateway/http/chat_apps.py",
)
NOT_SHOWN = {"NetError"}
"""Errors that only the model reads, as a tool's result."""
ARGUMENTS = {
    **dict.fromkeys(("out", "warn", "ask", "agrees", "confirm", "alert", "alert_held_up"), (0,)),
    **dict.fromkeys(("notifier.send", "host.report", "RefusalError", "OutboxMessage.notice"), (0,)),
    **dict.fromkeys(("ModelError", "Refusal", "audit.record"), (1,)),
    **dict.fromkeys(("Finding", "report.skip"), (0, 1, 2)),
    "tell": (0, 1, 2),
    "print_result": (2,),
    "NoticeGiven": ("text",),
    "Output": ("notice",),
    "Action": ("caution",),
    "table": (0, "if_empty"),
}
"""The places of the owner's text in each call, by the end of the function's name. yabby's errors are added to these."""


def owners_errors(modules):
    classes = [each for module in modules for each in module.body if isinstance(each, ast.ClassDef)]
    bases = {each.name: {*map(script.dotted, each.bases)} for each in classes}
    errors = {"YabbyError", "ChannelError"}
    while more := {name for name in bases.keys() - errors - NOT_SHOWN if bases[name] & errors}:
        errors |= more
    return errors


def is_prose(text):
    """Whether a text has English in it, and is no mere name, code or command line."""
    words = r"[A-Za-z]{2}[,.:]? [a-z¤]|¤[:,]? [a-z]{2}|^[A-Z][a-z]+[.:?!]$"
    return bool(re.search(words, text)) and not re.match(
        r"/|yabby config set |yabby \w+ \w+ [-A-Z¤]|[\w. ]* --?[a-z]", text
    )


def plain_english(node, statement, module):
    """Yield the plain strings that an expression can give: English literals, and errors that have lost their notice."""
    match node:
        case ast.Constant(value=str(text)) if is_prose(text):
            yield node
        case ast.JoinedStr():
            has_an_error = any(script.dotted(getattr(each, "value", None)) == "error" for each in node.values)
            if has_an_error or is_prose("".join(x.value if isinstance(x, ast.Constant) else "¤" for x in node.values)):
                yield node
        case ast.Call(func=ast.Name(id="str"), args=[ast.Name(id="error")]):
            yield node
        case ast.Name():
            for value in script.values_of(node, statement, module):
                yield from plain_english(value, statement, module)
        case _:
            for part in parts_of(node):
                yield from plain_english(part, statement, module)


def parts_of(node):
    match node:
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.BoolOp():
            return node.values
        case ast.BinOp():
            return [node.left, node.right]
        case ast.List() | ast.Tuple():
            return node.elts
        case ast.Starred():
            return [node.value]
        case ast.ListComp() | ast.GeneratorExp():
            return [node.elt]
        case ast.Call(func=ast.Attribute(attr="format" | "strip" | "rstrip", value=text)):
            return [text]
        case ast.Call(func=ast.Attribute(attr="join" | "mask"), args=arguments):
            return arguments
    return []


def texts_given(call, errors, statement):
    """Return the arguments of a call that the owner will read."""
    name, keywords = script.dotted(call.func), {each.arg: each.value for each in call.keywords}
    if name == "?.__init__" and getattr(statement, "name", "") in errors:
        return call.args[:1]
    if name in ("Notice", "Notice.plural", "Notice.in_context"):
        return [value for key, value in keywords.items() if key != "verb"]
    if name in ("Notice.lines", "Notice.sentences", "Notice.joined", "Notice.of"):
        return call.args[name == "Notice.joined" :]
    last_two, last = ".".join(name.split(".")[-2:]).lstrip("_"), name.rpartition(".")[2]
    places = (0,) if last in errors else ARGUMENTS.get(last_two) or ARGUMENTS.get(last, ())
    given = {**dict(enumerate(call.args)), **keywords}
    return [given[each] for each in places if each in given]


def faults_in(module, errors):
    for statement in module.body:
        for call in (each for each in ast.walk(statement) if isinstance(each, ast.Call)):
            for given in texts_given(call, errors, statement):
                yield from plain_english(given, statement, module)
            if script.dotted(call.func) == "Notice" and isinstance(call.args[0], ast.JoinedStr | ast.BinOp):
                yield call  # a template that is computed cannot be found in a catalogue


def test_the_owner_is_given_no_plain_english():
    modules = {str(path.relative_to(script.SOURCE)): script.parsed(path) for path in script.SOURCE.rglob("*.py")}
    errors = owners_errors(modules.values())
    checked = [name for name in sorted(modules) if not any(fnmatch(name, x) for x in NOT_FOR_THE_OWNER)]
    found = [f"{name}:{x.lineno} {ast.unparse(x)[:80]}" for name in checked for x in faults_in(modules[name], errors)]
    assert not found, "\n".join(["Make a Notice of each of these:", *dict.fromkeys(found)])


@pytest.mark.parametrize(
    ("code", "is_plain"),
    [
        ('raise UsageError("There is no such job.")', True),
        ('raise UsageError(f"There is no job {name}.")', True),
        ("raise YabbyError(str(error))", True),
        ('text = "It is done."; turn.tell(text if fine else Notice("It failed."))', True),
        ('self._notifier.send(Notice("It failed. {why}", why="the disk is full"))', True),
        ('warn(Notice.lines([Notice("Saved."), f"It has {count} lines."]))', True),
        ('turn.tell(Notice(f"Saved {name}."))', True),
        ('raise UsageError(Notice("There is no job {name}.", name=name))', False),
        ('out(f"{name}: {count}")', False),
        ('raise ToolError("Only the model reads this.")', False),
    ],
)
def test_the_check_tells_plain_english_from_a_notice(code, is_plain):
    module = ast.parse(f"def function():\n    {code}")
    assert bool(list(faults_in(module, {"UsageError", "YabbyError"}))) == is_plain
