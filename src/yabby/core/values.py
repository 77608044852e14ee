"""The immutable types inside events, such as `Label`, `Action` and `Usage`. Changing one changes the stored format."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from secrets import token_hex
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from yabby.core.notices import Notice, Translatable
from yabby.core.text import fix_surrogates

FILES, WEB, COMMANDS = "files", "web", "commands"
"""The subjects of an action or a rule that are not accounts."""
CALENDAR = "calendar"
"""The account of the owner's calendars."""


def _clean(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str):
        return value
    return info.context["mask"](fix_surrogates(value)) if info.context else fix_surrogates(value)


Text = Annotated[str, BeforeValidator(_clean)]
"""A string from outside, in which `Secrets.masked` looks for secrets.

Lone surrogates are replaced, since one would make its event impossible to store or send.
"""


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True)


class Label(StrEnum):
    """Whose text this is."""

    OWNER = "owner"
    UNTRUSTED = "untrusted"


def weakest(labels: Iterable[Label]) -> Label:
    return Label.UNTRUSTED if Label.UNTRUSTED in labels else Label.OWNER


class Effect(StrEnum):
    LOOK = "look"
    UNDOABLE = "undoable"
    SELF = "self"
    REACH_OUT = "reach_out"
    IRREVERSIBLE = "irreversible"
    SETUP = "setup"
    """It changes yabby itself: its settings, its accounts, or what is installed. Each such call asks."""


class Permit(Value):
    """The unit in which the owner grants things, such as fetching from one site."""

    verb: str
    target: Text

    def __str__(self) -> str:
        return Notice("{verb} {target}", verb=self.verb, target=self.target)


class Rewrite(Value):
    """Exactly what a call would make of a self file."""

    before: str | None
    after: str
    """The digest of the new content. `before` is that of the old."""
    diff: Text
    others: tuple[tuple[Text, str | None, str], ...] = ()
    """Further files that the diff covers, each with its path and those two digests."""


class Action(Value):
    """What a tool call would do, in the terms that the gate decides on."""

    effect: Effect
    verb: str
    target: Translatable = ""
    account: str = ""
    caution: Translatable = ""
    """Why the effect is as grave as it is, as a clause that the owner reads when asked."""
    details: Translatable = ""
    """What its card shows in place of the target and the arguments. An approval holds only for these very words."""
    permits: tuple[Permit, ...] = ()
    """The grants that would together allow it. With none, each approval is for one call."""
    sites: tuple[Text, ...] = ()
    """The hosts that it reaches."""
    link: Text | None = None
    """The canonical URL, if the action sends nothing but a plain request for it."""
    sends_to: Text | None = None
    """The canonical URL, if the action does nothing but send data to just that address."""
    opaque: bool = False
    """Whether the verb fails to tell what it will do to the sites and the account that it reaches."""
    only_downloads: bool = False
    """Whether its `sites` are package indexes, from which it can download and to which it can send nothing."""
    signs_in: bool = False
    """Whether it only fills in or submits the sign-in form of a site for which the owner has stored a secret."""
    deletes: bool = False
    """Whether it also deletes something, though its verb is another."""
    lingers: bool = False
    """Whether it starts something that goes on after the call."""
    rewrite: Rewrite | None = None
    profile: Text = ""
    """The skill, with its pin, whose profile a command runs under."""
    subjects: tuple[str, ...] = ()
    """What it seems to act on, in the terms of rules, where `account` and `sites` do not tell."""
    carries: tuple[str, ...] = ()
    """A mark of each file that it sends, so that an approval does not cover one that was changed or swapped since."""
    notifies: tuple[Text, ...] = ()
    """The addresses of the people who get mail because of it, such as an event's attendees."""
    destroys: tuple[str, ...] = ()
    """The files without a copy that it may delete or overwrite. The runtime sets this, in `file_guard`'s terms."""

    @property
    def rewrites(self) -> list[tuple[str, str | None, str]]:
        own = self.rewrite
        return [(self.target, own.before, own.after), *own.others] if own else []

    def __str__(self) -> str:
        """Return a `Notice`, so that the verb is translated wherever the owner is shown an action."""
        return (
            Notice("{verb} {target}", verb=self.verb, target=self.target).map(str.rstrip)
            if self.target.strip()
            else Notice("{verb}", verb=self.verb)
        )


class ListedCall(Value):
    """A further call on an approval card."""

    call_id: str
    action: Action
    arguments: Text


class Recovery(StrEnum):
    """What to do about a call that started and never finished."""

    REPEAT = "repeat"
    """Run it again: it changes nothing."""
    KEYED = "keyed"
    """Run it again: it hands its `CallKey` to a service that ignores a repeat."""
    NEVER = "never"
    """Report that the outcome is unknown."""


class Image(Value):
    media_type: str
    base64: str


FileKind = Literal["photo", "voice", "audio", "video", "file"]


class ReplyFile(Value):
    """A file that goes with a reply."""

    path: Text
    name: Text
    kind: FileKind
    copy_name: str = ""
    """The name of its copy in the outbox's folder. A file that no chat app is to get has none."""


class Address(Value):
    """A chat, or a topic in one. A direct chat has the id of the person in it."""

    channel: str
    """The kind and the account, as in "telegram.default"."""
    chat: str
    thread: str = ""
    private: bool = False
    """Whether it was an owner's direct chat. Nothing more is sent there once it no longer is."""

    def __str__(self) -> str:
        return ":".join(filter(None, (self.channel, self.chat, self.thread)))

    def covers(self, other: "Address | None") -> bool:
        """Whether `other` is this chat or one of its threads. In Slack a slash command cannot be given in a thread."""
        return other is not None and self in (other, other.model_copy(update={"thread": ""}))


class Usage(Value):
    """What model calls used. `input_tokens` includes the cached ones; `cost` is in US dollars, or None if unknown."""

    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None

    @property
    def uncached_tokens(self) -> int:
        return self.input_tokens - self.cached_tokens + self.output_tokens

    def __str__(self) -> str:
        counts = {"input": self.input_tokens, "cached": self.cached_tokens, "output": self.output_tokens}
        used = Notice("{input} tokens in ({cached} cached), {output} out", **{x: f"{n:,}" for x, n in counts.items()})
        return (
            used
            if self.cost is None
            else Notice.in_context("clauses", "{first}, {second}", first=used, second=f"${self.cost:.4f}")
        )

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=sum(costs) if costs else None,
        )


class Section(Value):
    """One part of the system prompt. A `template` is a workspace file that nobody has changed yet, and a
    `setting` is the runtime's word on something that the owner has set."""

    kind: Literal["instructions", "rules", "setting", "template", "file", "daily_note"]
    name: Text
    text: Text
    label: Label

    @classmethod
    def setting(cls, name: str, text: str) -> "Section":
        return cls(kind="setting", name=name, text=text, label=Label.OWNER)

    def __str__(self) -> str:
        is_file = self.kind in ("template", "file", "daily_note")
        return f'<file name="{self.name}">\n{self.text}\n</file>' if is_file else self.text


class Instruction(Value):
    """A sentence of the owner's that compaction keeps word for word."""

    text: Text
    strength: int
    """How surely it was meant to last. The weakest are the first to go when there is no room."""


class SpokenPromise(Value):
    """A sentence of a reply that promises something for later, as the second look has read it."""

    kind: Literal["check", "reminder"]
    sentence: Text
    when: Text = ""
    """Its time in plain English, such as "tomorrow 09:00", or empty if it names none."""


class Task(Value):
    """The origin of a message that nobody typed: a job, a heartbeat, or a sub-agent's parent."""

    role: Literal["job", "script", "heartbeat", "child"]
    job: str = ""
    name: Text = ""
    """The name of the job that it is done for, also in a sub-agent."""
    run: int = 0
    depth: int = 0
    """How many jobs, each made by the one before, led to it."""
    parent: str = ""
    budget_id: str = Field(default="", validation_alias="purse", serialization_alias="purse")
    """The budget that a sub-agent shares: its parent's session and turn."""
    permits: tuple[Permit, ...] = ()
    links: tuple[Text, ...] = ()
    """The links in the message that were found links in the session that wrote it."""
    timeout: float | None = None
    next_run: datetime | None = None
    """The job's next run. This run cannot wait beyond it, since runs never overlap."""


class ToolSpec(Value):
    name: str
    description: str
    parameters: dict[str, Any]


def short_id() -> str:
    """Return an id for a call or an approval. Nine letters and digits suit every provider."""
    return token_hex(5)[:9]


SIGNATURE_KEYS = ("signature", "provider_details")
"""The keys of a part's state under which providers sign or encrypt."""


class _Part(Value):
    state: dict[str, Any] = Field(default_factory=dict)
    """The provider's signatures and ids. They are opaque, and go back only to the model that made them."""


class Words(_Part):
    kind: Literal["words"] = "words"
    text: Text


class Thought(_Part):
    kind: Literal["thought"] = "thought"
    text: Text


class Call(_Part):
    """A tool call. The id is yabby's own, because providers' ids can be missing or repeat."""

    kind: Literal["call"] = "call"
    id: str = Field(default_factory=short_id)
    name: Text
    arguments: Text
    """The arguments as the model wrote them, which need not be valid JSON."""


Part = Annotated[Words | Thought | Call, Field(discriminator="kind")]


class Fault(StrEnum):
    """Why a model call gave no reply, sorted by what helps."""

    PASSING = "passing"
    """A rate limit, an overloaded server or a broken connection: wait and try again."""
    EMPTY = "empty"
    """The reply held neither words nor a usable call: try again."""
    IMAGE = "image"
    """The provider refused a picture: leave it out."""
    REASONING = "reasoning"
    """The provider refused its own earlier reasoning state: leave that out."""
    ACCOUNT = "account"
    """A bad key, a spent budget or an unknown model: use another model for a while."""
    OVERFLOW = "overflow"
    """The request does not fit the model's window."""
    REJECTED = "rejected"
    """Refused for any other reason, and the same request would be again."""
    STALLED = "stalled"
    """The model went silent or wrote too slowly: use another model."""
    LIMIT = "limit"
    """A limit on spending was reached, which holds for every other model too."""
    DECLINED = "declined"
    """The provider will not answer this content, now or in any later request that holds it."""
    INTERRUPTED = "interrupted"
    """The owner stopped it, or yabby shut down. It is recorded for what it used, and is not held against the model."""
