"""The interface between yabby and a chat app. An adapter implements `Channel`, and any of the optional protocols."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from yabby.core.messages import Attachment
from yabby.core.values import Address, FileKind

Style = Literal["bold", "italic", "strike", "code", "block", "link", "quote"]


@dataclass(frozen=True)
class Span:
    """A stretch of text in one style. `start` and `end` count characters, as Python does."""

    style: Style
    start: int
    end: int
    value: str = ""
    """A link's address, or a block's language."""


@dataclass(frozen=True)
class Rich:
    """Text with styles, in no app's markup."""

    text: str = ""
    spans: tuple[Span, ...] = ()

    def __add__(self, other: "Rich") -> "Rich":
        shift = len(self.text)
        moved = (replace(each, start=each.start + shift, end=each.end + shift) for each in other.spans)
        return Rich(self.text + other.text, (*self.spans, *moved))

    def slice(self, start: int, end: int) -> "Rich":
        inside = (each for each in self.spans if max(each.start, start) < min(each.end, end))
        spans = (replace(x, start=max(x.start, start) - start, end=min(x.end, end) - start) for x in inside)
        return Rich(self.text[start:end], tuple(spans))

    def plain(self) -> "Rich":
        """Return the text without styles. A link's address follows its label."""
        text = self.text
        for link in sorted((each for each in self.spans if each.style == "link"), key=lambda each: -each.end):
            text = f"{text[: link.end]} ({link.value}){text[link.end :]}"
        return Rich(text)


CANNOT_READ = "(This was a kind of message that yabby cannot read.)"
"""The text of an `Inbound` of an unknown kind, so that its sender still gets an answer."""


@dataclass(frozen=True)
class Credentials:
    """The settings that an adapter is built from: its part of one `[channels.KIND.ACCOUNT]` table."""

    token: str | None = field(default=None, repr=False)
    secret: str | None = field(default=None, repr=False)
    api_base: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    app_id: str | None = None
    app_token: str | None = field(default=None, repr=False)
    encrypt_key: str | None = field(default=None, repr=False)
    folder: Path | None = None
    """A folder for data that the account keeps between runs. It may not exist yet, and is left out of backups."""


@dataclass(frozen=True)
class Item:
    """A sticker, a location, a contact, a poll or the like. The functions in `yabby.channels.items` build them."""

    kind: str
    """What it is, with its article, as in "a poll"."""
    text: str
    has_others_words: bool = True
    """Whether someone other than the sender may have written part of the text, which makes it untrusted."""


@dataclass(frozen=True)
class Inbound:
    """A message, an edit of one, or a press of a button, which arrives as the button's command."""

    id: str
    """An id that is the same for every delivery and every edit of this message, and unique on this account."""
    chat: str
    """The group's id or, in a direct chat, the sender's."""
    sender: str
    text: str = ""
    sender_name: str = ""
    thread: str = ""
    in_group: bool = False
    mentioned: bool = False
    from_bot: bool = False
    """Whether a bot sent it. That includes an echo of this account's own message."""
    forwarded_from: str | None = None
    """The author of the text, if that is not the sender."""
    quoted: str = ""
    """The text of the message that it replies to."""
    attachments: tuple[Attachment, ...] = ()
    quoted_attachments: tuple[Attachment, ...] = ()
    continues: bool = False
    """Whether the app has probably split one message, and more parts follow."""
    items: tuple[Item, ...] = ()
    edited_at: float | None = None
    """For an edit, its time by the app's clock, in any unit. `text` is then the whole new text."""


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
    """A message that already fits the channel. If it has a file, its text is at most a short line."""

    to: Address
    text: Rich = field(default_factory=Rich)
    buttons: tuple[Button, ...] = ()
    file: File | None = None
    quiet: bool = False
    key: str = ""
    """A UUID that is the same for every attempt to send it, for a service that ignores repeats. A draft has none."""
    verbatim: bool = False
    """Whether it is part of an approval card, which must be shown exactly as it is or not at all."""
    language: str = "en"
    """The code of the chat's language, for any words that the adapter adds. The text is translated already."""


class ChannelError(Exception):
    """A failure of a chat app. Its message names the cause, for the owner."""


class RetryLater(ChannelError):
    """Nothing was sent, and a later attempt may work."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class QuotaSpent(RetryLater):
    """A used-up quota. It may last weeks, so the owner is told. yabby retries hourly, and with each new message."""


class ReplyWindowClosed(RetryLater):
    """The app takes no more messages for this chat until someone writes in it.

    yabby holds them until then, tries hourly meanwhile, and gets reminders to the owner some other way.
    """


class Reconnect(ChannelError):
    """The service has ended the connection, as it does routinely. yabby opens another at once, and shows no fault."""


class OutcomeUnknown(ChannelError):
    """The message may or may not have been sent."""


class Rejected(ChannelError):
    """Nothing was sent, and another attempt would fail too."""


class MarkupRefused(Rejected):
    """The app refused the styles, or a file as a picture or a recording. yabby sends plain text, or a plain file."""


class Host(Protocol):
    """The gateway, as an adapter sees it."""

    @property
    def commands(self) -> Mapping[str, str]:
        """The slash commands with their descriptions, for a menu. The descriptions change with the owner's language."""

    def translate(self, text: str, chat: str = "") -> str:
        """Return a `Notice` in the language of a chat, or else in the owner's."""

    @property
    def people(self) -> Sequence[str]:
        """The owners and guests, whose direct chats an adapter catches up on."""

    @property
    def groups(self) -> Sequence[str]: ...

    def accept(self, messages: Sequence[Inbound]) -> None:
        """Store the messages. Acknowledge them to the service only after this returns."""

    def connected(self) -> None:
        """Report that the connection works, and that the backlog has been accepted. It can be said again."""

    def may_have_missed(self) -> None:
        """Report, before `connected`, that the app has not kept what was sent since the last call of `connected`."""

    def failed(self, error: BaseException) -> None:
        """Report that the connection is down, while `listen` goes on because its library reconnects by itself."""

    def offer(self, code: str) -> None:
        """Show the owner a QR code that links the account. It replaces the previous code."""

    async def ask_for_number(self, was_wrong: bool) -> str:
        """Ask whoever has scanned the QR code for the number that their phone shows."""

    def linked_by(self, person: str) -> None:
        """Report that this person has scanned the QR code with their personal account."""

    def moved(self, old: str, new: str) -> None:
        """Report that a group has a new id."""

    def report(self, text: str) -> None:
        """Tell the owner."""


class Channel(Protocol):
    """A chat app's adapter. `yabby.channels.adapter.Adapter` has the usual values, and the optional ones."""

    max_chars: int
    """The most characters that a message can have."""
    max_file_bytes: int
    has_buttons: bool
    personal: bool
    """Whether this is the owner's own account, so that a stranger must not learn that a program reads it."""

    def fits(self, text: Rich) -> bool:
        """Whether the text can be one message. If it can, so must any part of it."""

    async def check(self) -> str:
        """Try the credentials, and return the account's name. Raise `ChannelError`."""

    async def listen(self, host: Host) -> None:
        """Run until cancelled. After an exception the gateway shows the fault, and calls this again."""

    async def send(self, message: Outbound) -> str:
        """Try once, and return the message's id. Raise `RetryLater`, `Rejected` or `OutcomeUnknown`."""

    async def close(self) -> None: ...


@runtime_checkable
class Editable(Protocol):
    """A channel that can show progress, and a reply while it streams. Its methods raise as `send` does."""

    async def edit(self, sent: str, message: Outbound) -> None: ...

    async def delete(self, chat: Address, sent: str) -> None: ...


@runtime_checkable
class DeletesInbound(Protocol):
    async def delete_inbound(self, message: Inbound) -> None:
        """Delete a message of the owner's that held a key. Raise `ChannelError` if the app does not allow it."""


@runtime_checkable
class Bundles(Protocol):
    """A channel that pays for each request, so a chat's waiting messages go together. It streams nothing."""

    max_bundle: int

    async def send_bundle(self, messages: Sequence[Outbound]) -> None:
        """Send all of the messages or none. Raise as `send` does."""


@runtime_checkable
class CountsReplies(Protocol):
    def replies_left(self, chat: Address) -> int:
        """Return how many more messages the chat takes until someone writes in it."""


@runtime_checkable
class Typing(Protocol):
    async def typing(self, chat: Address) -> None:
        """Show the typing indicator. yabby calls this again every four seconds."""


@dataclass(frozen=True)
class NamedDownload:
    """A file whose name the app gives only with its content."""

    name: str
    data: bytes


@runtime_checkable
class Downloads(Protocol):
    async def download(self, attachment: Attachment) -> bytes | NamedDownload: ...


@runtime_checkable
class Webhook(Protocol):
    async def webhook(self, headers: Mapping[str, str], body: bytes, host: Host) -> tuple[int, str]:
        """Answer `POST /channels/KIND/ACCOUNT` with a status and JSON. Anyone can call it: check the signature."""


@runtime_checkable
class Serves(Protocol):
    def served(self, key: str) -> File | None:
        """Return the file for `GET /channels/KIND/ACCOUNT/files/KEY/NAME`. It is public: keys must be unguessable."""
