"""The owner's rules, and which actions one covers. A rule is about what is done, not about which tool does it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import reduce
from typing import Literal

from yabby.core.language.rule_sentences import action_verbs_of, parse_rule, targets_in
from yabby.core.links import on_site
from yabby.core.notices import Notice
from yabby.core.values import CALENDAR, COMMANDS, FILES, WEB, Action, Effect, Text, Value

UNKNOWN = "?"
"""An action's subject when nobody has said what it acts on."""
PAGE_STEP, SUBMISSION = "page step", "submission"
"""The subjects of a browser step that is not seen to delete or pay.

A submission may do so all the same. Any other step cannot, since the requests that it causes are judged one by one.
"""

_IRREVERSIBLE_VERBS = {"delete", "spend"}
_ACCOUNT_SITES = {
    "mail": r"(?:^|[.-])(?:imap|smtp|pop3?|g?mail|email|webmail|jmap|outlook|fastmail|graph\.microsoft)\d*[.-]|"
    r":(?:25|110|143|465|587|993|995)$",
    "calendar": r"(?:^|[.-])(?:calendar|caldav|outlook|graph\.microsoft|www\.googleapis)[.-]",
}


_DEEDS = {
    "delete": Notice("deleting"),
    "send": Notice("sending"),
    "change": Notice("changing"),
    "add": Notice("adding"),
    "spend": Notice("spending money"),
    "read": Notice("reading"),
    "search": Notice("searching"),
    "run": Notice.in_context("deed", "running"),
}
_SUBJECTS = {
    "mail": Notice("mail"),
    "calendar": Notice("the calendar"),
    FILES: Notice("files"),
    WEB: Notice("the web"),
    COMMANDS: Notice("commands"),
}


class Predicate(Value):
    """The actions that a rule covers, and whether it asks or refuses. An empty tuple matches everything."""

    mode: Literal["ask", "never"]
    subjects: tuple[str, ...] = ()
    deeds: tuple[str, ...] = ()
    targets: tuple[Text, ...] = ()
    """Paths if the subject is files, else sites."""

    def __str__(self) -> str:
        parts = [" or ".join(self.subjects) or "anything", " or ".join(self.deeds), " or ".join(self.targets)]
        return f"{self.mode}: {', '.join(filter(None, parts))}"

    @property
    def in_words(self) -> Notice:
        """What the gate does, for the owner to check."""
        deeds = _either([_DEEDS.get(each, each) for each in self.deeds] or [Notice("using")])
        things = _either(self.targets or [_SUBJECTS.get(each, each) for each in self.subjects] or [Notice("anything")])
        if self.mode == "ask":
            return Notice("asks before {deeds} ({things})", deeds=deeds, things=things)
        return Notice("refuses {deeds} ({things})", deeds=deeds, things=things)

    def covers(self, action: Action) -> Literal["surely", "maybe"] | None:
        accounts = {name for name, sign in _ACCOUNT_SITES.items() if any(re.search(sign, x) for x in action.sites)}
        accounts |= {action.account, *action.subjects} - {"", UNKNOWN, PAGE_STEP, SUBMISSION}
        verbs = action_verbs_of(action.verb.partition(" ")[0])
        shows_what_it_finds = "search" in verbs and action.account in ("mail", CALENDAR)
        verbs |= {"read"} if shows_what_it_finds else set()
        verbs |= {"add", "change"} if (action.account, action.verb) == (CALENDAR, "add") else set()
        verbs |= {"delete"} if action.deletes else set()
        verbs |= {"read"} if action.only_downloads or action.link else set()
        subjects = accounts | ({WEB} if action.sites else set()) | ({COMMANDS} if "run" in verbs else set())
        if action.lingers and self.guards_files:
            return "maybe"  # what a command does in the background cannot be told from the owner's own edits
        if (self.subjects and not subjects.intersection(self.subjects)) or not self.matches_target(action):
            is_open = UNKNOWN in action.subjects and set(self.subjects) - {WEB, COMMANDS}
            return "maybe" if is_open and verbs.intersection(self.deeds) - {"read", "search"} else None
        if not self.deeds or verbs.intersection(self.deeds):
            is_guessed = self.targets and FILES in self.subjects and action.account != FILES
            return "maybe" if is_guessed else "surely"
        if SUBMISSION in action.subjects and _IRREVERSIBLE_VERBS.intersection(self.deeds):
            return "maybe"
        if PAGE_STEP in action.subjects and _IRREVERSIBLE_VERBS.issuperset(self.deeds):
            return None
        # A command with network or an API call can do anything to what it reaches.
        reaches = self.subjects or self.targets or accounts or "send" in self.deeds
        return "maybe" if action.opaque and reaches else None

    def matches_target(self, action: Action) -> bool:
        if not self.targets:
            return True
        if FILES in self.subjects:
            paths = [action.target, *(each[0] for each in action.rewrites)] if action.account == FILES else []
            return FILES in action.subjects or any(_within(path, each) for path in paths for each in self.targets)
        return any(on_site(site.partition(":")[0], f"*.{each}") for site in action.sites for each in self.targets)

    @property
    def guards_files(self) -> bool:
        on_files = FILES in self.subjects or not (self.subjects or self.targets)
        return on_files and bool({"delete", "change"}.intersection(self.deeds))


class Rule(Value):
    id: int
    text: Text
    predicate: Predicate | None
    """What the gate enforces, or None for a rule that is not about actions and so is only advisory."""

    def __str__(self) -> str:
        return f"{self.id}. {self.text} [{f'enforced, {self.predicate}' if self.predicate else 'advisory'}]"

    @property
    def notice(self) -> Notice:
        """The rule as the owner is shown it, with how it was understood."""
        if not self.predicate:
            return Notice("{id}. {text} [advisory]", id=self.id, text=self.text)
        return Notice("{id}. {text} [enforced: {how}]", id=self.id, text=self.text, how=self.predicate.in_words)


def new_rule_notice(rule: Rule) -> Notice:
    return Notice("New rule {rule}\nTo remove it: /rules rm {id}", rule=rule.notice, id=rule.id)


def same_rule(rules: Sequence[Rule], text: str) -> Rule | None:
    """Return the rule that has this text, whatever its letter case, spaces and closing mark."""

    def plain(sentence: str) -> str:
        return " ".join(sentence.casefold().split()).rstrip(".!。！")

    return next((each for each in rules if plain(each.text) == plain(text)), None)


def predicate_of(sentence: str) -> Predicate | None:
    """Return the predicate that enforces a rule's sentence, or None if the rule can only be advisory."""
    if not (rule := parse_rule(sentence)):
        return None
    return Predicate(
        mode=rule.mode, subjects=tuple(rule.subjects), deeds=tuple(rule.verbs), targets=tuple(rule.targets)
    )


def predicate_from_parts(
    sentence: str, mode: Literal["ask", "never"], actions: Sequence[str], on: Sequence[str], only: str
) -> Predicate | None:
    """Return the predicate for a sentence that a second look has taken apart. Unknown words are left out.

    The gate cannot see what `only` narrows the rule to, unless that is a path or a site. So it covers the wider case,
    and asks where it would have refused.
    """
    subjects = [each for each in _SUBJECTS if each in on]
    deeds = [each for each in _DEEDS if each in actions or (each == "delete" and "change" in actions)]
    targets = targets_in(only, subjects) if only.casefold() in sentence.casefold() else []
    if FILES in subjects and not {"change", "delete"}.issuperset(deeds):
        subjects, targets = (
            [],
            [],
        )  # only a change to a file leaves a trace, so a rule on sending one covers all sending
    if not deeds or not (subjects or {"delete", "send", "spend"}.issuperset(deeds) or deeds == ["delete", "change"]):
        return None
    is_narrowed = bool(only.strip()) and not targets
    return Predicate(
        mode="ask" if is_narrowed or (on and not subjects) else mode,
        subjects=tuple(subjects or ([FILES] if "change" in deeds else [])),
        deeds=tuple(deeds),
        targets=tuple(targets),
    )


def file_action(verb: str, path: str) -> Action:
    """Describe what a command did to one file, so that the rules can judge it afterwards."""
    return Action(effect=Effect.UNDOABLE, account=FILES, verb=verb, target=path)


def notification_of(action: Action) -> Action:
    """Describe the mail that an action causes, so that rules on sending hold for an invitation too."""
    sites = tuple(each.rpartition("@")[2] for each in action.notifies)
    return Action(effect=Effect.REACH_OUT, account="mail", verb="send", sites=sites, subjects=(action.account,))


def _within(path: str, target: str) -> bool:
    path, target = f"/{path.casefold().strip('/')}/", target.casefold().removeprefix("~").removeprefix("./").strip("/")
    return f"/{target}/" in path or fnmatchcase(path, f"*/{target}/*")


def _either(words: Sequence[str]) -> str:
    return reduce(lambda first, second: Notice("{first} or {second}", first=first, second=second), words)
