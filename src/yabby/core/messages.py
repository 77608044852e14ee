"""Messages on their way in and out, as the inbox and the outbox store them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from yabby.core.cards import Card, call_card
from yabby.core.events import (
    Answer,
    ApprovalRequested,
    ChatJoined,
    Event,
    FilesAttached,
    MessageReceived,
    ModelReplied,
    NoteAdded,
    NoticeCopied,
    NoticeGiven,
    Status,
    TurnEnded,
    Woke,
)
from yabby.core.journal.state import SessionState
from yabby.core.notices import Notice, Translatable
from yabby.core.text import quote
from yabby.core.values import Address, FileKind, Label, ReplyFile, Task, Text, Value

IN_THE_WEB_APP = (
    "Your owner is in the web app. To show them a picture, sound, video or other file, link its path in your reply."
)

NO_WORDS = "(no words)"
"""The text of a message that is only a file."""

OWNER = Address(channel="", chat="")
"""The address of the agent's first owner on a channel or, while there is none, of the next terminal that speaks."""
UNATTENDED = Address(channel="", chat="notices")
"""The address of a turn whose replies nobody waits for. Its notices and cards go to the owner."""
PUBLIC_FAILURE_NOTICE = Notice("Sorry, that did not work. The owner has been told why.")

_EDITED = "That is a correction and no new request, so do not repeat any work. It now reads:"


class Attachment(Value):
    kind: FileKind
    name: Text
    handle: str
    """What the channel needs to download it or, for an outgoing file, its name in the outbox's folder."""
    size: int | None = None
    is_senders: bool = False
    """Whether it came with the message itself, and not with one that the message replies to."""
    transcript: Text = ""
    """The chat app's own transcript of a voice note. If the app gives no recording, `handle` is empty."""


class InboxMessage(Value):
    """A message that was let in, and waits for its session."""

    text: Text
    label: Label
    sender: Translatable = ""
    """Who wrote it, unless that is plainly the owner."""
    quoted: Text = ""
    items: Text = ""
    """The stickers, locations or the like that came with the text, and may have other people's words."""
    attachments: tuple[Attachment, ...] = ()
    chat: Address | None = None
    """Where the answer goes."""
    public: bool = False
    command: bool = False
    continues: bool = False
    """Whether more of it is probably on its way, as with a long paste or an album."""
    model: str | None = None
    wakes: bool = True
    """Whether it starts a turn. Otherwise it is only a note for the next turn."""
    report: bool = False
    """Whether it is a note of what a job has sent to the chat."""
    unattended: bool = False
    links: tuple[Text, ...] = ()
    """The found links in a report, or in an owner's edit."""
    corrects: str = ""
    """For an edit, the local time at which the message that it changes came."""
    notice: Translatable = ""
    """For a report that is only for the owner to read, the notice that they were sent."""

    def as_event(self, heading: str) -> NoteAdded | NoticeCopied:
        """Return an event that puts this message in the journal without starting a turn."""
        if self.notice:
            return NoticeCopied(text=Notice.of(self.notice))
        if self.report:
            return NoteAdded(text=self.text, label=self.label, report=True, links=self.links)
        sender = self.sender and f", from {self.sender}"
        if self.corrects:
            whose = "" if self.label is Label.OWNER else " These are not your owner's words."
            text = f"The message of {self.corrects}{sender and sender + ','} was edited.{whose} {_EDITED}"
        else:
            text = f"{heading}{sender}:"
        return NoteAdded(text=f"{text}\n{quote(self.text)}\n", label=self.label, links=self.links)


@dataclass(frozen=True)
class UserInput:
    """A message that is ready for the journal."""

    text: str
    label: Label = Label.OWNER
    sender: str = ""
    notes: tuple[NoteAdded, ...] = ()
    task: Task | None = None
    unattended: bool = False


@dataclass(frozen=True)
class InputSource:
    """Where a message or a command came from."""

    chat: Address | None = None
    rows: tuple[int, ...] = ()
    """The inbox rows that it uses up."""
    has_interrupted: bool = False
    """Whether it is a stop that ended a turn before it was stored. That turn says so in this chat."""
    newest_row: int | None = None
    """The last inbox row that came before a stop."""


class OutboxMessage(Value):
    """A `reply` is the model's markdown. A `notice` is written by code, and is shown as it is, as is a `text`."""

    kind: Literal["reply", "notice", "text"]
    text: Translatable = ""
    approval: str | None = None
    answers: tuple[Answer, ...] = ()
    file: Attachment | None = None
    quiet: bool = False
    """Whether to send it without a notification sound."""
    reminder: bool = False
    """Whether it is a reminder. Unlike other notices, one that cannot be delivered is passed on to the owner."""
    session: str = ""
    """The session whose chat in the web app shows this message too."""
    unprompted: bool = False
    """Whether it answers nothing that the owner has just said, as a reminder does. It then counts as unread."""
    label: Label = Label.UNTRUSTED
    """How far its words can be trusted, in case another session has to be told of them."""
    refused_in: Address | None = None
    """The chat that it was meant for, once that has not taken it."""
    is_held: bool = False
    """Whether it has been left to wait, because no chat takes it. The web app's user then gets a push."""
    times_due: int = 1
    """The number of identical held messages that it stands for."""

    @property
    def is_unexpected(self) -> bool:
        """Whether its reader would not know to ask for it, so that it must not wait in silence."""
        return self.unprompted or self.reminder

    @classmethod
    def notice(cls, text: Notice, hold: str | None = None, reminder: bool = False) -> "OutboxMessage":
        """Build a notice. `hold` is the id of a held change that it asks about."""
        answers = (Answer.ONCE, Answer.NO) if hold else ()
        return cls(kind="notice", text=text, approval=hold, answers=answers, reminder=reminder)

    @classmethod
    def card(cls, card: Card, heading: str = "") -> "OutboxMessage":
        text = Notice.joined("", [heading, card.notice])
        return cls(kind="notice", text=text, approval=card.id, answers=card.answers)

    @classmethod
    def of_files(cls, files: Iterable[ReplyFile]) -> list["OutboxMessage"]:
        """Build a message for each file that has a copy. Its text is shown where a file cannot be."""
        return [
            cls(kind="reply", text=file_notice(x), file=Attachment(kind=x.kind, name=x.name, handle=x.copy_name))
            for x in files
            if x.copy_name
        ]


def file_notice(file: ReplyFile) -> Notice:
    return Notice("File: {path}", path=file.path)


def outbox_messages(state: SessionState, events: Sequence[Event], public: bool) -> list[tuple[Address, OutboxMessage]]:
    """Return the messages to send for `events`, which are about to be appended.

    Notices and cards can name files, keys and paths, so a public session's go to the owner and not to its chat. A task
    sends only its questions. The rest is reported by its run, or by its parent.
    """
    chat, is_under_way, task = state.turn.chat, state.turn.status is None, state.task
    for event in events:
        task = event.task if isinstance(event, MessageReceived) else task
        if isinstance(event, MessageReceived | Woke) and not is_under_way:
            chat, is_under_way = None, True
        elif isinstance(event, ChatJoined):
            chat = event.chat
    if chat is None:
        return []
    private_chat = OWNER if public else chat
    heading = Notice("In {chat}: ", chat=chat) if public else ""
    if task:
        heading = Notice("A sub-agent asks. ") if task.role == "child" else Notice("“{name}” asks. ", name=task.name)
        events = [each for each in events if isinstance(each, ApprovalRequested) or getattr(each, "approval", None)]
    was_stopped = TurnEnded(status=Status.STOPPED) in events
    messages: list[tuple[Address, OutboxMessage]] = []
    for event in events:
        match event:
            case ModelReplied() if event.visible_text and chat != UNATTENDED:
                messages.append((chat, OutboxMessage(kind="reply", text=event.visible_text, label=event.label)))
            case FilesAttached() if chat != UNATTENDED:
                messages += [(chat, each) for each in OutboxMessage.of_files(event.files)]
            case NoticeGiven(public=True):
                messages.append((chat, OutboxMessage(kind="notice", text=event.text, reminder=event.reminder)))
            case NoticeGiven() if public and was_stopped:
                messages.append((chat, OutboxMessage.notice(Notice("Stopped."))))
            case NoticeGiven():
                text = Notice.joined("", [heading, event.text])
                messages.append((private_chat, OutboxMessage.notice(text, event.approval)))
            case ApprovalRequested():
                messages.append((private_chat, OutboxMessage.card(call_card(event), heading)))
            case TurnEnded(status=Status.FAILED) if public:
                messages.append((chat, OutboxMessage.notice(PUBLIC_FAILURE_NOTICE)))
    return [(to, each.model_copy(update={"unprompted": state.turn.unattended})) for to, each in messages]
