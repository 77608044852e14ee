"""`SessionRequest`: what a front end can ask of a session. A request is data, so it can be sent to the gateway."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

from yabby.core.errors import UsageError
from yabby.core.journal.steps import cancel_events
from yabby.core.messages import UserInput
from yabby.core.notices import Notice
from yabby.core.prompt.request import Request
from yabby.core.values import Label
from yabby.sessions.agent_factory import TurnOptions
from yabby.sessions.chat_commands import ChatCommands, TypedCommand
from yabby.sessions.turn import Turn
from yabby.shared.lent_folders import LentFolders

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class SessionRequest(Generic[T]):
    wire_name: ClassVar[str] = ""
    """The last part of the gateway's route for it. A request without one can be run only in this process."""
    returns: ClassVar[Any] = None
    """The type of what `run` returns, by which that is sent back."""
    joins: ClassVar[bool] = True
    """Whether it can be carried out while a turn runs. If not, it waits for that turn's end."""
    needs_turn: ClassVar[bool] = True
    """If not, it takes no lock, and `run` gets the caller's `ResultCollector` in place of a `Turn`."""

    model: str | None = None
    folders: tuple[str, ...] = ()
    stays: bool = True
    """Whether the caller waits for the sub-agents that the turn starts, and for the turn that they wake."""

    def turn_options(self) -> TurnOptions:
        return TurnOptions(self.model, self.folders)

    def command(self, commands: ChatCommands) -> TypedCommand | None:
        return None

    def owner_messages(self) -> Sequence[UserInput]:
        """Return the messages that it brings from the owner, if it is no command."""
        return ()

    def with_owner_texts(self, change: Callable[[str], str]) -> Self:
        """Return the request with a change made to each text that the owner has written."""
        return self

    async def run(self, *services: Any, **named: Any) -> T:
        """Carry the request out. An override takes the `Turn`, then the services that its annotations name."""
        raise NotImplementedError


class RequestTypes(dict[str, type[SessionRequest[Any]]]):
    """The requests that a terminal may send to the gateway, by wire name."""


@dataclass(frozen=True)
class Say(SessionRequest[None]):
    """A message or a slash command from the owner."""

    wire_name = "say"

    text: str
    lends_again: bool = False
    """Whether the chat will lend the same folders with its next message."""

    def command(self, commands: ChatCommands) -> TypedCommand | None:
        return commands.parse(self.text)

    def owner_messages(self) -> Sequence[UserInput]:
        return [UserInput(self.text)]

    def with_owner_texts(self, change: Callable[[str], str]) -> Self:
        return replace(self, text=change(self.text))

    async def run(self, turn: Turn, commands: ChatCommands, lent_folders: LentFolders) -> None:
        try:
            if typed := self.command(commands):
                await turn.agent.services.call(typed.command.run, turn, typed.argument)
            else:
                await turn.receive([UserInput(self.text)])
        finally:
            (lent_folders.extend if self.lends_again else lent_folders.end)(self.folders)


@dataclass(frozen=True)
class EndLoan(SessionRequest[None]):
    """Says that the chat which has lent these folders is over."""

    wire_name = "endloan"

    async def run(self, turn: Turn, lent_folders: LentFolders) -> None:
        lent_folders.end(self.folders)


@dataclass(frozen=True)
class ReceiveMessages(SessionRequest[None]):
    """Messages that are never taken for slash commands, whatever they say."""

    messages: tuple[UserInput, ...]

    def owner_messages(self) -> Sequence[UserInput]:
        return [each for each in self.messages if each.label is Label.OWNER and not (each.task or each.unattended)]

    def with_owner_texts(self, change: Callable[[str], str]) -> Self:
        def changed(message: UserInput) -> UserInput:
            text = change(message.text)
            notes = [
                x.model_copy(update={"text": change(x.text)}) if x.label is Label.OWNER else x for x in message.notes
            ]
            return replace(message, text=text, notes=tuple(notes))

        own = self.owner_messages()
        return replace(self, messages=tuple(changed(each) if each in own else each for each in self.messages))

    async def run(self, turn: Turn) -> None:
        await turn.receive(self.messages)


@dataclass(frozen=True)
class Resume(SessionRequest[None]):
    """Finishes a turn that a crash has cut short, if there is one."""

    wire_name = "resume"

    async def run(self, turn: Turn) -> None:
        await turn.resume()


@dataclass(frozen=True)
class Preview(SessionRequest[tuple[Request, list[str]]]):
    """Returns what the model would get next, and the notices that would come with it."""

    wire_name, returns = "preview", tuple[Request, list[str]]

    async def run(self, turn: Turn) -> tuple[Request, list[str]]:
        return turn.loop.preview()


@dataclass(frozen=True)
class CancelWait(SessionRequest[None]):
    """Cancels one thing that the session waits for. All others stay."""

    deferral: str

    async def run(self, turn: Turn) -> None:
        if self.deferral not in turn.journal.state.waits:
            raise UsageError(Notice("That is over already."))
        turn.loop.append(*cancel_events(turn.journal.state, [self.deferral]))
