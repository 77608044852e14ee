"""`yabby chat`, or `yabby` with no command: the chat in the terminal."""

import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings
from rich.console import Console
from rich.text import Text

from yabby.cli.idle_display import IdleDisplay, following
from yabby.config.source import ConfigSource
from yabby.core.cards import Card
from yabby.core.errors import YabbyError
from yabby.core.events import Answer, MessageReceived, ModelReplied, Status
from yabby.core.language.short_answers import CARD_KEYS, card_answer_in
from yabby.core.notices import Notice
from yabby.core.text import escape_controls, one_line
from yabby.features.approvals.word_answers import command_of
from yabby.features.conversation.greeting import Greet
from yabby.features.skills.service import Skills
from yabby.features.subagents.supervisor import SubagentSupervisor
from yabby.sessions.agent_factory import AgentFactory, TurnOptions
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import EndLoan, Resume
from yabby.sessions.session import GatewayFinder, Session
from yabby.shared.pasted_keys import PastedKeys
from yabby.shared.workspaces import Workspaces
from yabby.store.store import Store
from yabby.ui.terminal import piped_input
from yabby.ui.terminal.display import Display
from yabby.ui.terminal.live_screen import markdown
from yabby.ui.terminal.output import translated, warn
from yabby.ui.terminal.turns import NEEDS_GATEWAY, TurnStarter, run_turn
from yabby.ui.terminal.wrapping import two_columns

_LEAVE = ("/exit", "/quit")
_ONLY_HERE = {
    "/exit": Notice("Leave this chat, as Ctrl-D does."),
    "Ctrl-C": Notice("Stop the turn."),
    "Alt-Enter": Notice("Start a new line."),
}


async def run(
    key: str, agent: str, model: str | None, folders: list[str], sessions: Sessions, workspaces: Workspaces
) -> int:
    session = sessions.get(key, agent)
    lent, chat = workspaces.lendable(folders), session.services.call(TerminalChat, model, folders)
    try:
        return await (chat.read_keyboard() if sys.stdin.isatty() else chat.read_pipe())
    finally:
        if lent:
            with suppress(YabbyError):  # the folders' undo copies are then deleted after an hour
                await session.run(EndLoan(folders=lent))


@dataclass
class TerminalChat:
    _model: str | None
    _folders: list[str]
    _session: Session
    _agent_factory: AgentFactory
    _subagents: SubagentSupervisor
    _commands: ChatCommands
    _skills: Skills
    _config: ConfigSource
    _find_gateway: GatewayFinder
    _keys: PastedKeys
    _store: Store

    async def read_pipe(self) -> int:
        """Take each line as a message."""
        failed = False
        for line in filter(None, map(str.strip, piped_input.lines())):
            if line.lower() in _LEAVE:
                break
            if self._is_help(line):
                self._show_help()
            else:
                failed |= await self._say(line, stays=True) is Status.FAILED
        return int(failed)

    async def read_keyboard(self) -> int:
        session, status, keyboard = self._session, await self._begin(), self._keyboard()
        while True:
            # A bare yes answers only the question that has just been asked.
            card = next(reversed(session.approvals()), None) if status is Status.NEEDS_APPROVAL else None
            try:
                async with following(session, keyboard.app.invalidate) as idle:
                    line = (await keyboard.prompt_async(partial(self._prompt, idle, card))).strip()
                card = self._newest_card(idle, card)
            except KeyboardInterrupt:
                if not (card or session.state.children):
                    continue
                line = "/stop"
            except EOFError:
                break
            if line.lower() in (*_LEAVE, "exit", "quit"):
                break
            if self._is_help(line):  # this leaves `status` as it is, so that a card is asked about again
                self._show_help()
                continue
            given = card_answer_in(CARD_KEYS.get(line.lower(), line))
            answer = command_of(Answer(given.word), [card]) if card and given and not given.number else None
            if line:
                status = await self._say(answer or line, stays=False)
            if answer and status is Status.FAILED and card in session.approvals():
                status = Status.NEEDS_APPROVAL  # the card does not take that answer, so it is asked again
        if notice := await session.end_processes():
            warn(notice)
        if session.state.waits and not self._find_gateway():
            warn(Notice.sentences(Notice("Something is still to be done."), NEEDS_GATEWAY))
        return 0

    async def _begin(self) -> Status:
        """Show where the conversation left off, greet a new owner, and finish a turn that a crash has cut short."""
        session, console = self._session, Console(highlight=False)
        banner = Notice(
            "yabby · {model} · session {session} · /help for commands, Ctrl-D to leave",
            model=self._agent_factory.build(TurnOptions(self._model)).models[0],
            session=session.journal.key,
        )
        console.print(Text(escape_controls(translated(banner)), "dim"))
        said = [x for x in session.journal.events if isinstance(x, MessageReceived | ModelReplied) and x.text]
        lines = [f"› {x.text}" if isinstance(x, MessageReceived) else x.visible_text for x in said[-4:]]
        for line in filter(None, lines):
            console.print(Text(escape_controls(one_line(line, 300)), "dim"))
        for card in session.approvals():
            self._subagents.cards_shown.add(card.id)
            console.print(Text(escape_controls(translated(card.notice)), "yellow"))
        console.print()
        with Display(is_chat=True) as display:
            _, greeting = await session.run(Greet(), display)
        if greeting:
            console.print(markdown(translated(greeting)))
            console.print()
        if session.state.turn.status is None:
            console.print(translated(Notice("Going on with the unfinished turn.")), style="yellow")
        return session.state.turn.status or await self._run_turn(Resume())

    def _is_help(self, line: str) -> bool:
        return bool((typed := self._commands.parse(line)) and typed.name == "help")

    def _show_help(self) -> None:
        entries = {f"/{name}": each.about for name, each in self._commands.items()} | _ONLY_HERE
        rows = [(name, translated(about)) for name, about in entries.items()]
        warn("\n".join(two_columns(rows, shutil.get_terminal_size().columns)))

    def _newest_card(self, idle: IdleDisplay, earlier: Card | None) -> Card | None:
        cards = self._session.approvals() if idle.newest_card_id else []
        return next((each for each in cards if each.id == idle.newest_card_id), earlier)

    def _prompt(self, idle: IdleDisplay, earlier: Card | None) -> StyleAndTextTuples:
        card = self._newest_card(idle, earlier)
        activity = f"⏳ {escape_controls(idle.activity)}\n" if idle.activity else ""
        return [("italic", activity), ("bold", f"{translated(_question(card))} › " if card else "› ")]

    async def _say(self, line: str, stays: bool) -> Status:
        return await self._run_turn(
            lambda display: self._session.say(line, display, self._model, self._folders, stays, lends_again=True)
        )

    async def _run_turn(self, starter: TurnStarter) -> Status:
        try:
            return (await run_turn(self._session, starter, is_chat=True)).status
        except YabbyError as error:
            warn(Notice.of(error))
            return Status.FAILED

    def _without_keys(self, line: str) -> str:
        journal = self._session.journal
        return self._keys.hide_in(self._config.current.secrets.mask(line), (journal.agent, journal.key))

    def _keyboard(self) -> PromptSession[str]:
        def command_names() -> list[str]:
            skills = self._skills.menu(self._session.journal.agent)
            return [*(f"/{name}" for name in (*self._commands, *skills)), *_LEAVE]

        keys = KeyBindings()
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        history = _MaskedHistory(self._config, self._without_keys)
        completer = WordCompleter(command_names, sentence=True)
        keyboard = PromptSession[str](
            history=history, key_bindings=keys, completer=completer, complete_while_typing=False
        )
        keyboard.default_buffer.accept_handler = partial(self._accept, keyboard)
        return keyboard

    def _accept(self, keyboard: PromptSession[str], typed: Buffer) -> bool:
        """End the prompt, and leave the line on the screen with its keys hidden."""
        keyboard.app.exit(result=typed.text, style="class:accepted")
        is_asked = self._store.secret_questions.open_in(self._session.journal.agent, self._session.journal.key)
        typed.text = self._without_keys(typed.text) if is_asked else self._keys.hide_in(typed.text)
        return True


def _question(card: Card) -> Notice:
    if card.is_for_held_work:
        return Notice("go on? (y continue, n stop)")
    if card.grant:
        return Notice("allow {id}? (y once, t this task, a always, n no)", id=card.id)
    return Notice("allow {id}? (y/n)", id=card.id)


class _MaskedHistory(FileHistory):
    def __init__(self, config: ConfigSource, mask: Callable[[str], str]) -> None:
        (path := config.home.root / "chat-history").touch(0o600)
        super().__init__(path)
        self._mask = mask

    def store_string(self, string: str) -> None:
        super().store_string(self._mask(string))
