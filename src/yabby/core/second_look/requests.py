"""Asks what the owner's message itself has asked for, so that the gate need not ask them again.

These looks widen the agent's rights. So they are shown only the owner's words and approved files, never a tool call.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import filterfalse

from pydantic import RootModel

from yabby.core.language.hints.messages import may_ask_to_remove, may_ask_to_send
from yabby.core.language.remembering import draws_on, shares_words
from yabby.core.links import URL, canonical, site_of
from yabby.core.policy.requested import READ, SEND
from yabby.core.second_look.look import Look, numbered, shown
from yabby.core.values import Action, Permit, Value

MAX_ADDRESSES = 20
MAX_FILE_TOKENS = 1_500
MAX_EDITS = 5
MAX_LINE_CHARACTERS = 1_000

_SENDS = (SEND, "post", "put")
_JOB_CHANGES = ("edit", "pause", "resume", "remove")
_BARE_ADDRESS = re.compile(r"(?<![\w@/.:-])(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?(?:/[!-~]*)?(?![\w@])", re.I | re.A)
_PROSE_BEGINS = re.compile(r"\]\(|(?<=[a-zA-Z0-9])(?=[\u3040-\u9fff])")
_FILE_NAME = re.compile(r"[^/]+\.(?:md|txt|csv|json|pdf|zip|py|sh|js|ts|rs|html?|docx?|xlsx?|png|jpe?g|mov|log)", re.I)


class PermitAnswer(RootModel[dict[str, str]]):
    """What the owner asks to be done with each address and job, by its number."""


class FileEdit(Value):
    file: str
    old: str = ""
    """The line to replace, or empty to add one."""
    new: str


class SelfFileAnswer(Value):
    edits: list[FileEdit]


def addresses_in(messages: Sequence[str]) -> list[str]:
    """Return the web addresses that stand in the messages, with or without https://, each in its likeliest spelling."""
    text = "\n".join(messages)
    bare = filterfalse(_FILE_NAME.fullmatch, _BARE_ADDRESS.findall(URL.sub(" ", text)))
    found = map(_address_at_the_start_of, [*URL.findall(text), *(f"https://{each}" for each in bare)])
    return list(dict.fromkeys(filter(None, found)))[-MAX_ADDRESSES:]


def _address_at_the_start_of(word: str) -> str | None:
    """Cut off any prose that follows. Chinese right after a letter or a digit is prose, but after a "/" it is not."""
    word = _PROSE_BEGINS.split(word, maxsplit=1)[0].rstrip(".,;:!?'*]")
    address = canonical(word if "(" in word else word.rstrip(").,;:!?"))
    # Without its fragment, such an address would stand for the whole site.
    return None if "#" in word and address and address.endswith(f"//{site_of(address)}/") else address


def addresses_to_ask_about(messages: Sequence[str], pages_read: Collection[str]) -> list[str]:
    """Return the newest message's addresses, and those of earlier messages that the agent has not read."""
    newest = addresses_in(messages[-1:])
    return [each for each in addresses_in(messages) if each in newest or each not in pages_read]


def permit_look(messages: Sequence[str], addresses: Sequence[str], jobs: Mapping[str, str]) -> Look[PermitAnswer]:
    """`jobs` has a description in the owner's own words for each job's id."""
    targets = numbered("Targets", [*(f"address {x}" for x in addresses), *(f"job {x}" for x in jobs.values())])
    *earlier, last = messages
    # A small model is misled by messages that have nothing to do with the targets.
    related = [each for each in earlier if jobs or set(addresses_in([each])).intersection(addresses)]
    said = [*(shown("Earlier the owner wrote", each, 200) for each in related), shown("Now the owner writes", last)]
    return Look("read_request", "\n".join([targets, *said]), PermitAnswer)


def has_a_target(action: Action, addresses: Sequence[str], jobs: Mapping[str, str]) -> bool:
    """Whether the action is aimed at any of these. If not, no answer could allow it, and the look is spared."""
    sites = {site_of(each).removeprefix("www.") for each in addresses}
    return all(each.target.removeprefix("www.") in {*sites, *jobs} for each in action.permits)


def permits_of(
    answer: PermitAnswer, addresses: Sequence[str], jobs: Mapping[str, str], message: str
) -> Iterator[Permit]:
    """Yield what the answer allows. Whatever it says, each target is one that the look was shown."""
    may_send = may_ask_to_send(_BARE_ADDRESS.sub(" ", URL.sub(" ", message)))
    labels = [answer.root.get(str(n), "").strip().lower() for n in range(1, len(addresses) + len(jobs) + 1)]
    for url, use in zip(addresses, labels, strict=False):
        if use == READ or use in _SENDS:
            yield Permit(verb=SEND if may_send and use in _SENDS else READ, target=url)
    for job, change in zip(jobs, labels[len(addresses) :], strict=True):
        if change in _JOB_CHANGES:
            yield Permit(verb=f"{change} the job", target=job)


def self_file_look(message: str, files: Mapping[str, str]) -> Look[SelfFileAnswer]:
    texts = [shown(name, text or "(empty)", MAX_FILE_TOKENS) for name, text in files.items()]
    return Look("write_self_files", "\n".join([*texts, shown("The owner writes", message)]), SelfFileAnswer)


def edited_files(answer: SelfFileAnswer, files: Mapping[str, str], message: str) -> dict[str, str]:
    """Return the new text of each file that the answer changes. Whatever it says, each edit draws on the message."""
    names, edited = {name.casefold(): name for name in files}, dict(files)
    for edit in answer.edits[:MAX_EDITS]:
        if name := names.get(edit.file.casefold()):
            edited[name] = _edited(edited[name], edit, message)
    return {name: text for name, text in edited.items() if text != files[name]}


def _edited(text: str, edit: FileEdit, message: str) -> str:
    lines, part = text.splitlines(), edit.old.removeprefix("> ").strip()
    new = " ".join(edit.new.removeprefix("> ").split())[:MAX_LINE_CHARACTERS]
    matching = [each for each in lines if part and part in each and not each.startswith("#")]
    old = matching[0] if len(matching) == 1 else ""
    if old.strip(" -*") != part.strip(" -*") and old and not new.startswith(old[:8]):
        new = old.replace(part, new)  # the answer gives only the words to swap, not the whole line
    if new and not draws_on(new, f"{message} {old}"):
        return text
    if old and _may_replace(old, new, message):
        at = lines.index(old)
        lines[at : at + 1] = [new] if new else []
    elif new and new not in lines and draws_on(new, message):
        lines.append(new)
    else:
        return text
    return "".join(f"{each}\n" for each in lines)


def _may_replace(old: str, new: str, message: str) -> bool:
    """Whether the message is about the old line, or the new one has the same label or keeps most of it."""
    if not new:
        return shares_words(old, message) and may_ask_to_remove(message)
    old_label, new_label = (re.match(r"[^:：]{1,20}[:：]", each.lstrip("-* ").casefold()) for each in (old, new))
    has_same_label = bool(old_label and new_label and old_label[0] == new_label[0]) and draws_on(new, message)
    return shares_words(old, message) or has_same_label or (draws_on(old, new) and shares_words(new, message))
