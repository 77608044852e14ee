"""Describes stickers, locations, contacts, polls and the like for the model, in the same words for every chat app."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from yabby.channels import Item

_VCARD_FIELDS = {
    "FN": "Name",
    "TEL": "Phone",
    "EMAIL": "Mail",
    "ORG": "Organisation",
    "TITLE": "Title",
    "ADR": "Address",
    "URL": "Link",
    "BDAY": "Birthday",
    "NOTE": "Note",
}
_VCARD_LINE = re.compile(r'^(?:[\w-]+\.)?([\w-]+)((?:;(?:"[^"\n]*"|[^:"\n])*)?):(.*)$', re.M)


def card(kind: str, fields: Mapping[str, str | None], lines: Iterable[str] = ()) -> Item:
    """Describe anything that has named fields, such as a shared group. `kind` has its article, as in "a game"."""
    details = [*(f"{name}: {value}" for name, value in fields.items() if value), *lines]
    return Item(kind, "\n".join([f"({kind})", *details]), has_others_words=bool(details))


def sticker(emoji: str | None = None, name: str | None = None, pack: str | None = None) -> Item:
    return card("a sticker", {"Emoji": emoji, "Name": name, "Pack": pack})


def location(
    latitude: float,
    longitude: float,
    name: str | None = None,
    address: str | None = None,
    link: str | None = None,
    is_live: bool = False,
) -> Item:
    """Bare coordinates count as the sender's words. A name or an address comes from a map's listing."""
    kind = "a live location, whose later moves are not shown" if is_live else "a location"
    place = card(kind, {"Name": name, "Address": address, "Link": link})
    return Item(
        "a location", f"{place.text}\nCoordinates: {float(latitude)}, {float(longitude)}", place.has_others_words
    )


def contact(name: str | None = None, phone: str | None = None, vcard: str | None = None) -> Item:
    lines = [f"{label}: {value}" for label, value in (("Name", name), ("Phone", phone)) if value]
    for label, value in _vcard_fields(vcard or ""):
        if label != "Phone" or _digits(value) != _digits(phone or ""):
            lines.append(f"{label}: {value}")
    return card("a contact", {}, dict.fromkeys(lines))


def poll(question: str | None, options: Iterable[str], description: str | None = None) -> Item:
    return card("a poll", {"Question": question, "Description": description}, (f"- {each}" for each in options))


def checklist(title: str, tasks: Iterable[tuple[str, bool]]) -> Item:
    """Each task is its text, and whether it is done."""
    return card("a checklist", {"Title": title}, (f"- {checkbox(is_done)} {text}" for text, is_done in tasks))


def checkbox(is_checked: bool) -> str:
    return "[x]" if is_checked else "[ ]"


def dice(emoji: str, value: int) -> Item:
    return Item("a throw of dice", f"(a throw of {emoji}, which shows {value})", has_others_words=False)


def event(
    title: str | None,
    start: float | None,
    end: float | None = None,
    place: str | None = None,
    description: str | None = None,
    link: str | None = None,
) -> Item:
    """`start` and `end` are Unix seconds."""
    times = {"Start": moment(start), "End": moment(end)}
    return card("an event", {"Title": title, **times, "Place": place, "Description": description, "Link": link})


def moment(seconds: float | None) -> str:
    """Format a Unix time. One that is missing or out of range gives ""."""
    with suppress(OverflowError, OSError, ValueError):
        return f"{datetime.fromtimestamp(seconds, UTC):%a %Y-%m-%d %H:%M} UTC" if seconds else ""
    return ""


def _vcard_fields(vcard: str) -> Iterable[tuple[str, str]]:
    """Yield the fields that are worth reading. A photo, which can take many kilobytes, is not one."""
    unfolded = re.sub(r"\n[ \t]", "", vcard.replace("\r\n", "\n"))
    for name, _, raw in _VCARD_LINE.findall(unfolded):
        parts = (re.sub(r"\\(.)", lambda x: " " if x[1] in "nN" else x[1], each) for each in re.split(r"(?<!\\);", raw))
        if (label := _VCARD_FIELDS.get(name.upper())) and (value := ", ".join(filter(None, map(str.strip, parts)))):
            yield label, value


def _digits(phone: str) -> str:
    return re.sub(r"\D", "", phone)
