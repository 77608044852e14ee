"""The chat in the terminal."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings
from rich.console import Console
from rich.text import Text

from yabby.app import Session, TurnResult
from yabby.app.commands import COMMANDS, skill_menu
from yabby.app.errands import EndLoan
from yabby.cli import piped
from yabby.cli.display import Display, markdown
from yabby.cli.meanwhile import Meanwhile, following
from yabby.cli.output import harmless, warn
from yabby.cli.turn import NEEDS_GATEWAY, stoppable
from yabby.core.cards import Card
from yabby.core.errors import YabbyError
from yabby.core.events import MessageReceived, ModelReplied, Status
from yabby.core.text import one_line

_LEAVE = ("/exit", "/quit")
_ANSWERS = {
    **dict.fromkeys(("y", "yes", "once", "是", "好"), "/approve"),
    **dict.fromkeys(("t", "task", "this task"), "/approve task"),
    **dict.fromkeys(("a", "always", "总是", "總是"), "/approve always"),
    **dict.fromkeys(("n", "no", "否", "不"), "/deny"),
}


async def chat(session: Session, model: str | None, folders: list[str]) -> int:
    lent = session.lendable(folders)
    try:
        return await (_from_keyboard if sys.stdin.isatty() else _from_pipe)(session, model, folders)
    finally:
        if lent:
            with suppress(YabbyError):  # the copies then go after an hour
                await session.run(EndLoan(folders=lent))


async def _from_keyboard(session: Session, model: str | None, folders: list[str]) -> int:
    console = Console(highlight=False)
    where = f"{session.agent(model).models[0]} · session {session.journal.key}"
    console.print(Text(harmless(f"yabby · {where} · /help for commands, Ctrl-D to leave"), "dim"))
    _recap(session, console)
    with Display(stderr=False, replies=True) as display:
        greeting = await session.greet(display)
    if greeting:
        console.print(markdown(greeting))
        console.print()
    status = session.standing.turn.status
    if status is None:
        console.print("Going on with the unfinished turn.", style="yellow")
        status = await _show(session, session.resume)

    keyboard = _keyboard(session)
    while True:
        # Only the question just put can be answered with a bare yes.
        asked = next(reversed(session.approvals()), None) if status is Status.NEEDS_APPROVAL else None
        try:
            async with following(session, keyboard.app.invalidate) as meanwhile:
                line = (await keyboard.prompt_async(partial(_prompt, session, meanwhile, asked))).strip()
            asked = _question(session, meanwhile, asked)
        except KeyboardInterrupt:
            if not (asked or session.standing.children):
                continue
            line = "/stop"
        except EOFError:
            break
        if line.lower() in _LEAVE:
            break
        if answered := asked and line.lower() in _ANSWERS and f"{_ANSWERS[line.lower()]} {asked.id}":
            line = answered
        if line:
            status = await _say(session, line, model, folders, stays=False)
        if answered and status is Status.FAILED and asked in session.approvals():
            status = Status.NEEDS_APPROVAL  # an answer that this card does not take
    if notice := await session.end_background():
        warn(notice)
    if session.standing.later and not session.app.gateway():
        warn(f"Something is still to be done. {NEEDS_GATEWAY}")
    return 0


def _question(session: Session, meanwhile: Meanwhile, asked: Card | None) -> Card | None:
    return (
        next((each for each in session.approvals() if each.id == meanwhile.asked), asked) if meanwhile.asked else asked
    )


def _prompt(session: Session, meanwhile: Meanwhile, asked: Card | None) -> StyleAndTextTuples:
    card = _question(session, meanwhile, asked)
    choices = "y once, t this task, a always, n no" if card and card.grant else "y/n"
    doing = f"⏳ {harmless(meanwhile.doing)}\n" * bool(meanwhile.doing)
    return [("italic", doing), ("bold", f"allow {card.id}? ({choices}) › " if card else "› ")]


async def _from_pipe(session: Session, model: str | None, folders: list[str]) -> int:
    """Each line is a message."""
    failed = False
    for line in filter(None, map(str.strip, piped.lines())):
        if line.lower() in _LEAVE:
            break
        failed |= await _say(session, line, model, folders) is Status.FAILED
    return int(failed)


async def _say(session: Session, line: str, model: str | None, folders: list[str], stays: bool = True) -> Status:
    return await _show(session, lambda display: session.say(line, display, model, folders, stays, lends_again=True))


async def _show(session: Session, start: Callable[[Display], Awaitable[TurnResult]]) -> Status:
    try:
        with Display(stderr=False, replies=True) as display:
            return (await stoppable(session, start(display))).status
    except YabbyError as error:
        warn(str(error))
        return Status.FAILED


def _recap(session: Session, console: Console) -> None:
    """Where the conversation left off."""
    said = [each for each in session.journal.events if isinstance(each, MessageReceived | ModelReplied) and each.text]
    for line in filter(None, (f"› {x.text}" if isinstance(x, MessageReceived) else x.spoken for x in said[-4:])):
        console.print(Text(harmless(one_line(line, 300)), "dim"))
    for card in session.approvals():
        session.cards_shown.add(card.id)
        console.print(Text(harmless(str(card)), "yellow"))
    console.print()


def _keyboard(session: Session) -> PromptSession[str]:
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))

    def names() -> list[str]:
        return [*(f"/{name}" for name in (*COMMANDS, *skill_menu(session.app, session.journal.agent))), *_LEAVE]

    commands = WordCompleter(names, sentence=True)
    history = _History(session.app.home.root / "chat-history", lambda text: session.app.config.secrets.mask(text))
    return PromptSession(history=history, key_bindings=keys, completer=commands, complete_while_typing=False)


class _History(FileHistory):
    def __init__(self, path: Path, mask: Callable[[str], str]) -> None:
        path.touch(0o600)
        super().__init__(path)
        self._mask = mask

    def store_string(self, string: str) -> None:
        super().store_string(self._mask(string))
