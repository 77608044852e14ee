"""The owner's rules, and which actions one covers. A rule is about what is done, not about which tool does it."""

import re
from fnmatch import fnmatchcase
from typing import Literal

from yabby.core.links import on_site
from yabby.core.values import Action, Effect, Text, Value

FILES, WEB, COMMANDS = "files", "web", "commands"
UNKNOWN = "?"
"""Among an action's subjects: nobody has said what it acts on."""
PAGE_STEP, SUBMISSION = "page step", "submission"
"""Among an action's subjects: it is a step in the browser that is not seen to delete or pay. A submission may do so all
the same. Any other step cannot, since the requests that it causes are judged one by one."""

# The same words sort a rule's verbs and a tool's.
DEEDS = {
    "delete": r"delet\w*|remov\w*|eras\w*|trash\w*|wip(?:e|ing)|purg\w*|destroy\w*|rm|[删刪]除?|清[空除]|移除",
    "send": r"send\w*|post(?:ing)?|publish\w*|upload\w*|shar(?:e|ing)|forward\w*|reply(?:ing)?|"
    r"[发發][送布佈]?|寄|上[传傳]|[转轉][发發寄]|分享|回[复覆]",
    "change": r"chang\w*|edit\w*|modif\w*|(?:over)?writ(?:e|ing)|alter(?:ing)?|updat\w*|touch(?:ing)?|"
    r"修改|更改|改[动動]?|[编編][辑輯]|覆[盖蓋]|[动動碰]",
    "spend": r"spend\w*|pay(?:ing|ments?)?|buy\w*|purchas\w*|花[钱錢]|付[款钱錢]|支付|[购購]?[买買]|下[单單]",
    "read": r"read(?:ing)?|fetch\w*|visit\w*|open(?:ing)?|brows\w*|[读讀]取?|查看|打[开開]|[访訪][问問]|[浏瀏][览覽]",
    "search": r"search\w*|搜[索尋]",
    "run": r"run(?:ning)?|execut\w*|start(?:ing)?|[运運执執]行",
}
_FINAL_DEEDS = {"delete", "spend"}
_ACCOUNT_SITES = {
    "mail": r"(?:^|[.-])(?:imap|smtp|pop3?|g?mail|email|webmail|jmap|outlook|fastmail|graph\.microsoft)\d*[.-]|"
    r":(?:25|110|143|465|587|993|995)$",
    "calendar": r"(?:^|[.-])(?:calendar|caldav|outlook|graph\.microsoft|www\.googleapis)[.-]",
}


class Predicate(Value):
    """An empty tuple matches everything."""

    mode: Literal["ask", "never"]
    subjects: tuple[str, ...] = ()
    deeds: tuple[str, ...] = ()
    targets: tuple[Text, ...] = ()
    """Paths if the subject is files, else sites."""

    def __str__(self) -> str:
        parts = [" or ".join(self.subjects) or "anything", " or ".join(self.deeds), " or ".join(self.targets)]
        return f"{self.mode}: {', '.join(filter(None, parts))}"

    def covers(self, action: Action) -> Literal["surely", "maybe"] | None:
        accounts = {name for name, sign in _ACCOUNT_SITES.items() if any(re.search(sign, x) for x in action.sites)}
        accounts |= {action.account, *action.subjects} - {"", UNKNOWN, PAGE_STEP, SUBMISSION}
        deeds = {deed for deed, words in DEEDS.items() if re.fullmatch(words, action.verb.partition(" ")[0], re.I)}
        deeds |= {"read"} if "search" in deeds and action.account == "mail" else set()  # it shows what it finds
        subjects = accounts | ({WEB} if action.sites else set()) | ({COMMANDS} if "run" in deeds else set())
        if action.lingers and self.guards_files:
            return "maybe"  # what a command does in the background cannot be told from the owner's own edits
        if (self.subjects and not subjects.intersection(self.subjects)) or not self.aims_at(action):
            is_open = UNKNOWN in action.subjects and set(self.subjects) - {WEB, COMMANDS}
            return "maybe" if is_open and deeds.intersection(self.deeds) - {"read", "search"} else None
        if not self.deeds or deeds.intersection(self.deeds):
            is_guessed = self.targets and FILES in self.subjects and action.account != FILES
            return "maybe" if is_guessed else "surely"
        if SUBMISSION in action.subjects and _FINAL_DEEDS.intersection(self.deeds):
            return "maybe"
        if PAGE_STEP in action.subjects and _FINAL_DEEDS.issuperset(self.deeds):
            return None
        # A command with network or an API call can do anything to what it reaches.
        reaches = self.subjects or self.targets or accounts or "send" in self.deeds
        return "maybe" if action.opaque and reaches else None

    def aims_at(self, action: Action) -> bool:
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
    """None for a rule that cannot be stated over actions, and so is only advisory."""

    def __str__(self) -> str:
        return f"{self.id}. {self.text} [{f'enforced, {self.predicate}' if self.predicate else 'advisory'}]"


def file_action(verb: str, path: str) -> Action:
    """What a command turns out to have done to one file, for the rules to judge afterwards."""
    return Action(effect=Effect.UNDOABLE, account=FILES, verb=verb, target=path)


def _within(path: str, target: str) -> bool:
    path, target = f"/{path.casefold().strip('/')}/", target.casefold().removeprefix("~").removeprefix("./").strip("/")
    return f"/{target}/" in path or fnmatchcase(path, f"*/{target}/*")
