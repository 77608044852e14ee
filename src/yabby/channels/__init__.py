"""What an adapter is. `Channel` is required, and each further ability is a protocol of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from yabby.core.messages import Attachment, FileKind
from yabby.core.values import Address

Style = Literal["bold", "italic", "strike", "code", "block", "link", "quote"]


@dataclass(frozen=True)
class Span:
    style: Style
    start: int
    end: int
    """Both count characters, as Python does."""
    value: str = ""
    """A link's address, or a block's language."""


@dataclass(frozen=True)
class Rich:
    text: str = ""
    spans: tuple[Span, ...] = ()

    def __add__(self, other: "Rich") -> "Rich":
        by = len(self.text)
        moved = (replace(each, start=each.start + by, end=each.end + by) for each in other.spans)
        return Rich(self.text + other.text, (*self.spans, *moved))

    def slice(self, start: int, end: int) -> "Rich":
        inside = (each for each in self.spans if max(each.start, start) < min(each.end, end))
        spans = (replace(x, start=max(x.start, start) - start, end=min(x.end, end) - start) for x in inside)
        return Rich(self.text[start:end], tuple(spans))

    def plain(self) -> "Rich":
        """Without styles. A link's address follows its text."""
        text = self.text
        for link in sorted((each for each in self.spans if each.style == "link"), key=lambda each: -each.end):
            text = f"{text[: link.end]} ({link.value}){text[link.end :]}"
        return Rich(text)


CANNOT_READ = "(This was a kind of message that yabby cannot read.)"
"""The text of an `Inbound` of an unknown kind, so that its sender is not met with silence."""


@dataclass(frozen=True)
class Credentials:
    """What an adapter is made from: its part of one `[channels.KIND.ACCOUNT]` table."""

    token: str | None = field(default=None, repr=False)
    secret: str | None = field(default=None, repr=False)
    api_base: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    app_id: str | None = None
    app_token: str | None = field(default=None, repr=False)
    encrypt_key: str | None = field(default=None, repr=False)
    folder: Path | None = None
    """For what the account keeps between runs. It may not exist yet, and is left out of backups."""


@dataclass(frozen=True)
class Inbound:
    """A message, or a press of a button, which arrives as the button's command."""

    id: str
    """The same for every delivery of it, and for nothing else on this account."""
    chat: str
    """In a direct chat, the sender's id."""
    sender: str
    text: str = ""
    sender_name: str = ""
    thread: str = ""
    in_group: bool = False
    mentioned: bool = False
    from_bot: bool = False
    """This account's own message, come back, or another bot's."""
    forwarded_from: str | None = None
    """Set if the sender did not write the text."""
    quoted: str = ""
    """What it replies to."""
    attachments: tuple[Attachment, ...] = ()
    quoted_attachments: tuple[Attachment, ...] = ()
    continues: bool = False
    """The app has probably cut one message in several, and this is not the last."""


@dataclass(frozen=True)
class Button:
    label: str
    command: str


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    kind: FileKind


@dataclass(frozen=True)
class Outbound:
    """It fits the channel. With a file, the text is at most a short line."""

    to: Address
    text: Rich = field(default_factory=Rich)
    buttons: tuple[Button, ...] = ()
    file: File | None = None
    quiet: bool = False
    key: str = ""
    """A UUID that is the same for every attempt at it, for a service that ignores repeats. A draft has none."""
    verbatim: bool = False
    """It is part of an approval card, which must be shown exactly as it is or not at all."""


class ChannelError(Exception):
    """The message names the cause, for the owner."""


class RetryLater(ChannelError):
    """Nothing was sent."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class QuotaSpent(RetryLater):
    """It may be weeks, so the owner is told. The chat's letters are tried again hourly, and with each new one."""


class OutcomeUnknown(ChannelError):
    """It may have been sent."""


class Rejected(ChannelError):
    """Nothing was sent, and another attempt would fail too."""


class MarkupRefused(Rejected):
    """The same text without styles may do."""


class Host(Protocol):
    """The gateway, as an adapter sees it."""

    commands: Mapping[str, str]
    """The slash commands and what they do, for a menu."""

    @property
    def people(self) -> Sequence[str]:
        """The owners and guests, whose direct chats an adapter catches up on."""

    @property
    def groups(self) -> Sequence[str]: ...

    def accept(self, messages: Sequence[Inbound]) -> None:
        """Store them. Acknowledge them to the service only if this returns."""

    def connected(self) -> None:
        """The connection works, and what had piled up has been accepted."""

    def failed(self, error: BaseException) -> None:
        """The connection is down, and `listen` goes on since its library reconnects by itself."""

    def offer(self, code: str) -> None:
        """The owner must scan this QR code, which replaces the one before, to link the account."""

    def linked_by(self, person: str) -> None:
        """They have scanned it with their personal account."""

    def moved(self, old: str, new: str) -> None:
        """A group has a new id."""

    def report(self, text: str) -> None:
        """Tell the owner."""


class Channel(Protocol):
    """One whose app has no fixed-width text also sets `has_fixed_width = False`, and gets its tables as lists."""

    max_chars: int
    """No message with more characters fits."""
    max_file_bytes: int
    has_buttons: bool
    personal: bool
    """It is the owner's own account, so a stranger must not learn that a program reads it."""

    def fits(self, text: Rich) -> bool:
        """Whether it can be one message. If so, any part of it can."""

    async def check(self) -> str:
        """Try the credentials, and return the account's name. Raise `ChannelError`."""

    async def listen(self, host: Host) -> None:
        """Run until cancelled. After an exception the gateway shows the fault, and calls this again."""

    async def send(self, message: Outbound) -> str:
        """Try once, and return the message's id. Raise `RetryLater`, `Rejected` or `OutcomeUnknown`."""

    async def close(self) -> None: ...


@runtime_checkable
class Editable(Protocol):
    """Channels with this show a reply while it streams, and progress. Both raise as `send` does."""

    async def edit(self, sent: str, message: Outbound) -> None: ...

    async def delete(self, chat: Address, sent: str) -> None: ...


@runtime_checkable
class Bundles(Protocol):
    """Each request costs, so what waits for a chat goes together. Nothing streams in such a channel."""

    max_bundle: int

    async def send_bundle(self, messages: Sequence[Outbound]) -> None:
        """All or none. It raises as `send` does."""


@runtime_checkable
class Typing(Protocol):
    async def typing(self, chat: Address) -> None:
        """It is called again every four seconds."""


@runtime_checkable
class Downloads(Protocol):
    async def download(self, attachment: Attachment) -> bytes: ...


@runtime_checkable
class Webhook(Protocol):
    async def webhook(self, headers: Mapping[str, str], body: bytes, host: Host) -> tuple[int, str]:
        """Answer `POST /channels/KIND/ACCOUNT` with a status and JSON. Anyone can call it: check the signature."""


@runtime_checkable
class Serves(Protocol):
    def served(self, key: str) -> File | None:
        """The file for `GET /channels/KIND/ACCOUNT/files/KEY/NAME`. Anyone can ask, so a key must be unguessable."""
