"""Extracts the messages from yabby's Python and templates, and updates the gettext catalogues.

    .venv/bin/python scripts/translations.py          update every catalogue, and list what is left to translate
    .venv/bin/python scripts/translations.py ja       the same, and start a catalogue for Japanese

A message that is no longer in the source is dropped. A reworded one keeps its old translation, marked as fuzzy.
"""

import ast
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cache
from io import BytesIO
from pathlib import Path
from string import Formatter
from typing import NamedTuple

from babel.messages import Catalog, Message
from babel.messages.pofile import read_po, write_po
from jinja2 import Environment, nodes

from yabby.core.language.skill_warnings import WARNING_PATTERNS
from yabby.core.notices import first_sentence
from yabby.translations import ENGLISH, LANGUAGES, catalogue_name

SOURCE = Path(__file__).parents[1] / "src" / "yabby"

COMPUTED = {
    # The verbs of actions that the source does not spell out as verb="...".
    "verb": (
        "accept|add|browse|call|change|choose in|click|close|connect|delete|delete something with|delete things on|"
        "destroy|download from|edit|edit the job|go back from|kill|look at|move|pause the job|pay for|"
        "pay for something with|pay for things on|point at|press a key in|print|read|remove the job|resume the job|"
        "run|run the job|schedule the job|scroll|search|send|send something with|send things on|send to|type into|"
        "upload to|write|double-click|right-click"
    ),
    # What stands between the values of a template that has no words of its own, as those of `Notice.joined`.
    "separator": ", |; |: | or | and |, and | (|)|).|.|:|. ",
    # The states and outcomes of sessions, calls, jobs, runs and channels.
    "state": (
        "active|connected|connecting|denied|done|error|failed|failing|halted|idle|interrupted|linking|missed|"
        "needs_approval|off|ok|paused|put back|refused|removed|running|skipped|stopped|unfinished|waiting|working|"
        "owner|untrusted"
    ),
    "event": (
        "approval answered|approval requested|call refused|called off|chat joined|compacted|compaction failed|"
        "conversation started|deferred|files changed|forgot|hold ended|instruction dropped|message received|"
        "messages read|model asked|model chosen|model consulted|model failed|model replied|note added|notes recalled|"
        "notice copied|notice given|outputs pruned|promises kept|prompt frozen|replies read|request read|retried|"
        "tool finished|"
        "tool started|turn ended|unreadable|woke|work held"
    ),
    "wait": "cap|check|child|command|reminder|wait",
    "suspicious": "|".join(WARNING_PATTERNS),
    "cron": "bad day-of-month|bad day-of-week|bad hour|bad minute|bad month|bad second|wrong number of fields",
    "part": "built-in skills|chat apps|instructions|messages|notes|replies|rules|skills|tool calls|tool results|tools",
    "change": "changed|created|deleted",
    "job kind": "heartbeat|reflection",
    "column": (
        "agent|command|day|failures|grants|id|job|label|last_run|last_status|message|model|name|next_run|say|schedule|"
        "skill|state|timeout|timezone|to"
    ),
    "imported": (
        "account|agent|conversation|conversations|job|MCP server|provider|secrets|skill settings|skills|time zone|"
        "workspace"
    ),
    "place": "built in|folder|home|own|workspace",
}
"""The messages that the source looks up by a computed text, under their contexts, with | between them."""

_TRANSLATORS = r"Notice|_|(?:\w+\.)*_?language"
_DATE = datetime(2026, 12, 31, tzinfo=UTC)  # fixed, or every update would change the header
_HEADER = "# yabby's own messages. To change or add one, see docs/contributing/translating.md."


class Source(NamedTuple):
    """A message in English."""

    singular: str
    plural: str = ""
    context: str = ""


def placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def has_words(template: str) -> bool:
    return bool(re.search(r"[A-Za-z]", re.sub(r"\{\w+\}", "", template)))


def extract() -> set[Source]:
    found = {each for path in SOURCE.rglob("*.py") for each in in_python(parsed(path))}
    found |= {each for path in SOURCE.glob("*/*/templates/*.html") for each in in_template(path.read_text("utf-8"))}
    return {
        *(each for each in found if each.context or has_words(each.singular)),
        *(Source(each, context=context) for context, texts in COMPUTED.items() for each in texts.split("|")),
    }


@cache
def parsed(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes())


def in_python(module: ast.Module) -> Iterator[Source]:
    """Yield a module's messages: its notices, its actions' verbs, and the docstrings of its chat commands."""
    docstrings = {x.name: ast.get_docstring(x) for x in module.body if isinstance(x, ast.AsyncFunctionDef)}
    for statement in module.body:
        for call in (each for each in ast.walk(statement) if isinstance(each, ast.Call)):
            name = dotted(call.func)
            if name == "ChatCommand" and call.args[1:] and (text := docstrings.get(dotted(call.args[1]))):
                yield from (Source(text), Source(first_sentence(text)))
            elif re.fullmatch(_TRANSLATORS, name) and call.args and name != "language":
                yield from map(Source, texts_of(call.args[0], statement, module))
            elif re.fullmatch(rf"(?:{_TRANSLATORS})\.(?:plural|in_context)", name):
                yield from _of_method(name, *(texts_of(each, statement, module) for each in call.args[:2]))
            for verb in (each.value for each in call.keywords if each.arg == "verb"):
                yield from (Source(each, context="verb") for each in texts_of(verb, statement, module))


def in_template(html: str) -> Iterator[Source]:
    for call in Environment().parse(html).find_all(nodes.Call):
        texts = [[each.value] for each in call.args[:2] if isinstance(each, nodes.Const)]
        match call.node:
            case nodes.Name(name="_"):
                yield Source(*texts[0])
            case nodes.Getattr(node=nodes.Name(name="_"), attr="plural"):
                yield from _of_method("plural", *texts)


def _of_method(name: str, first: list[str], second: list[str]) -> Iterator[Source]:
    if name.endswith("plural"):
        yield from (Source(one, many) for one, many in zip(first, second, strict=True))
    else:
        yield from (Source(text, context=context) for context in first for text in second)


def dotted(node: ast.expr) -> str:
    return f"{dotted(node.value)}.{node.attr}" if isinstance(node, ast.Attribute) else getattr(node, "id", "?")


def texts_of(node: ast.expr, statement: ast.stmt, module: ast.Module) -> list[str]:
    """Return the strings that an expression can be."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.IfExp():
            return [*texts_of(node.body, statement, module), *texts_of(node.orelse, statement, module)]
        case ast.Name():
            return [text for each in values_of(node, statement, module) for text in texts_of(each, statement, module)]
    return []


def values_of(name: ast.Name, statement: ast.stmt, module: ast.Module) -> list[ast.expr]:
    """Return what a name has been given on earlier lines of its function, or anywhere at the top of its module."""
    members = statement.body if isinstance(statement, ast.ClassDef) else [statement]
    own = [x for each in members if each.lineno <= name.lineno <= (each.end_lineno or 0) for x in ast.walk(each)]
    place = name.lineno, name.col_offset
    earlier = [x for x in own if isinstance(x, ast.Assign) and (x.end_lineno or 0, x.end_col_offset or 0) < place]
    assignments = [*earlier, *(x for x in module.body if isinstance(x, ast.Assign) and x is not statement)]
    return [each.value for each in assignments if name.id in map(dotted, each.targets)]


def read(code: str) -> Catalog:
    path = SOURCE / "translations" / catalogue_name(code)
    return read_po(BytesIO(path.read_bytes())) if path.exists() else Catalog(code.replace("-", "_"))


def source_of(message: Message) -> Source:
    forms = [message.id] if isinstance(message.id, str) else message.id
    return Source(*forms, context=message.context or "")


def updated(old: Catalog, sources: set[Source]) -> Catalog:
    new = Catalog(old.locale, header_comment=_HEADER, project="yabby", version="main", fuzzy=False)
    new.creation_date = new.revision_date = _DATE
    new.last_translator, new.language_team, new.msgid_bugs_address = old.last_translator, old.language_team, ""
    known = {source_of(each): each for each in old if each.id}
    dropped = {x.singular: each for x, each in known.items() if x not in sources and not x.plural}
    for source in sources:
        english = (source.singular, source.plural) if source.plural else source.singular
        message = Message(english, ("",) * new.num_plurals if source.plural else "", context=source.context or None)
        if kept := known.get(source):
            message.string, message.user_comments, message.flags = kept.string, kept.user_comments, kept.flags
        elif not source.plural and (near := get_close_matches(source.singular, dropped, 1, 0.8)):
            message.string, message.flags = dropped[near[0]].string, {*message.flags, "fuzzy"}
        message.flags -= {"python-format"}  # Babel takes a percent sign for a placeholder
        new[english] = message
    return new


def write(code: str, catalogue: Catalog) -> None:
    """Write the messages sorted, each on one line, and without their places in the source, so that merges are quiet."""
    write_po(text := BytesIO(), catalogue, width=0, no_location=True, sort_output=True, ignore_obsolete=True)
    (SOURCE / "translations" / catalogue_name(code)).write_bytes(text.getvalue().rstrip() + b"\n")


def problems(catalogue: Catalog, sources: set[Source]) -> Iterator[str]:
    """Yield all that keeps a catalogue from being a whole translation of these messages."""
    messages = {source_of(each): each for each in catalogue if each.id}
    yield from (f"missing: {each.singular}" for each in sorted(sources - messages.keys()))
    yield from (f"obsolete: {each.singular}" for each in sorted(messages.keys() - sources))
    yield from (f"obsolete: {each.id}" for each in catalogue.obsolete.values())
    for source, message in messages.items():
        forms = [message.string or ""] if not source.plural else list(message.string or [""])
        if not all(forms):
            yield f"untranslated: {source.singular}"
        elif message.fuzzy:
            yield f"fuzzy: {source.singular}"
        elif not all(_has_the_placeholders(each, source) for each in forms):
            yield f"other placeholders: {source.singular}"


def _has_the_placeholders(translation: str, source: Source) -> bool:
    try:
        return placeholders(translation) == placeholders(source.plural or source.singular)
    except ValueError:  # a brace that is not closed
        return False


def main(new_languages: list[str]) -> int:
    sources, left = extract(), []
    for code in (each for each in (*LANGUAGES, *new_languages) if each != ENGLISH):
        write(code, catalogue := updated(read(code), sources))
        left += [f"{catalogue_name(code)}: {each}" for each in problems(catalogue, sources)]
    print("\n".join(left) or f"All {len(sources):,} messages are translated.")
    return int(bool(left))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
