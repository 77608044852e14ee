"""What a front end can ask of a session. An errand is data, so it runs the same here and in the gateway."""

from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar, Generic, TypeVar

from yabby.app import commands, reflecting, undoing
from yabby.app.forgetting import Forgotten, forget
from yabby.app.turn import Turn
from yabby.core.errors import UsageError
from yabby.core.events import Answer, NoteAdded
from yabby.core.messages import Said
from yabby.core.request import Request
from yabby.core.steps import calling_off
from yabby.core.values import Label, Task
from yabby.runtime.undo import Restored

T = TypeVar("T")

GREETING = "Hello! I'm new here and have no name yet. What would you like to call me, and what should I call you?"
_GREETED = (
    "The owner has just been asked for your name and theirs. "
    "If they give them, write yours to IDENTITY.md and theirs to USER.md."
)


@dataclass(frozen=True, kw_only=True)
class Errand(Generic[T]):
    returns: ClassVar[Any] = None

    model: str | None = None
    folders: tuple[str, ...] = ()
    stays: bool = True
    """Whether the caller waits for the sub-agents that the turn starts, and for the turn that they wake."""

    @property
    def task(self) -> Task | None:
        return None

    @property
    def command(self) -> commands.Command | None:
        return None

    @property
    def joins(self) -> bool:
        """Whether it can be done while a turn runs. If not, it waits for that turn's end."""
        return True

    async def run(self, turn: Turn) -> T:
        raise NotImplementedError


@dataclass(frozen=True)
class Say(Errand[None]):
    text: str
    lends_again: bool = False
    """The chat will lend the same folders with its next message."""

    @property
    def command(self) -> commands.Command | None:
        return commands.parse(self.text)

    @property
    def joins(self) -> bool:
        return not self.command or self.command.name != "undo"

    async def run(self, turn: Turn) -> None:
        try:
            await (self.command.run(turn) if self.command else turn.take(self.text))
        finally:
            (turn.app.loans.extend if self.lends_again else turn.app.loans.end)(self.folders)


@dataclass(frozen=True)
class EndLoan(Errand[None]):
    """The chat that has lent these folders is over."""

    async def run(self, turn: Turn) -> None:
        turn.app.loans.end(self.folders)


@dataclass(frozen=True)
class Hear(Errand[None]):
    """Messages that are no commands, whatever they say."""

    messages: tuple[Said, ...]

    async def run(self, turn: Turn) -> None:
        await turn.hear(self.messages)


@dataclass(frozen=True)
class Settle(Errand[None]):
    approval: str
    answer: Answer

    async def run(self, turn: Turn) -> None:
        await turn.answer(self.approval, self.answer)


@dataclass(frozen=True)
class Resume(Errand[None]):
    async def run(self, turn: Turn) -> None:
        await turn.resume()


@dataclass(frozen=True)
class CallOff(Errand[None]):
    """One thing that the session waits for. All others stay."""

    deferral: str

    async def run(self, turn: Turn) -> None:
        if self.deferral not in turn.session.standing.later:
            raise UsageError("That is over already.")
        turn.loop.append(*calling_off(turn.session.standing, [self.deferral]))


@dataclass(frozen=True)
class Undo(Errand[Restored]):
    returns = Restored

    change_set: int | None = None
    overwrite: bool = False

    @property
    def joins(self) -> bool:
        return False

    async def run(self, turn: Turn) -> Restored:
        return await undoing.take_back(turn, self.change_set, in_any_chat=True, overwrite=self.overwrite)


@dataclass(frozen=True)
class Preview(Errand[tuple[Request, list[str]]]):
    returns = tuple[Request, list[str]]

    async def run(self, turn: Turn) -> tuple[Request, list[str]]:
        return turn.loop.preview()


@dataclass(frozen=True)
class Greet(Errand[str | None]):
    returns = str | None

    async def run(self, turn: Turn) -> str | None:
        request, _ = turn.loop.preview()
        unnamed = any(each.kind == "template" and each.name == "IDENTITY.md" for each in request.files)
        if turn.session.journal.events or not unnamed:
            return None
        turn.loop.append(NoteAdded(text=_GREETED, label=Label.OWNER))
        return GREETING


@dataclass(frozen=True)
class Forget(Errand[Forgotten]):
    returns = Forgotten

    text: str
    dry_run: bool = False

    @property
    def joins(self) -> bool:
        return False

    async def run(self, turn: Turn) -> Forgotten:
        return await forget(turn, self.text, self.dry_run)


@dataclass(frozen=True)
class Reflect(Errand[None]):
    """It costs no model call for a day on which the owner has said nothing new."""

    day: str

    @property
    def joins(self) -> bool:
        return False

    async def run(self, turn: Turn) -> None:
        if lines := await reflecting.reflect(turn, date.fromisoformat(self.day)):
            turn.tell("\n".join(lines))


@dataclass(frozen=True)
class Perform(Errand[None]):
    """A job's run that has been claimed."""

    run_id: int

    @property
    def joins(self) -> bool:
        return False

    async def run(self, turn: Turn) -> None:
        await turn.app.runs.perform(turn, self.run_id)


@dataclass(frozen=True)
class Follow(Errand[None]):
    """Listen to whatever the session does by itself, until the caller leaves. It is no turn."""


BY_NAME: dict[str, type[Errand[Any]]] = {
    x.__name__.lower(): x
    for x in (Say, Settle, Resume, Undo, Preview, Greet, Forget, Reflect, Perform, Follow, EndLoan)
}
"""Those that a terminal may send to the gateway."""
