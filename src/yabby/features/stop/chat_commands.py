"""The chat commands /stop and /resume."""

from yabby.core.events import Status
from yabby.core.messages import OWNER, InputSource
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import one_line
from yabby.features.jobs.reminders import SessionReminders
from yabby.features.stop.controller import StopController
from yabby.sessions.chat_commands import ChatCommand, ChatCommands
from yabby.sessions.session import Session
from yabby.sessions.turn import Turn
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.store.inbox import InboxRow
from yabby.store.journal import Journal
from yabby.store.store import Store


def means_halt(argument: str) -> bool:
    return argument.lower().strip("-. ") == "all"


def _halt_at_once(argument: str, session: Session, controller: StopController) -> None:
    if means_halt(argument):
        controller.halt(but=session)


async def _stop(
    turn: Turn,
    argument: str,
    session: Session,
    controller: StopController,
    reminders: SessionReminders,
    halt: HaltSwitch,
    process: HostProcess,
) -> None:
    """Stop the turn, its commands, sub-agents, waits and approvals. Reminders stay. /stop all halts until /resume."""
    source, everything, saw_it_stop = turn.source, means_halt(argument), turn.result.status is Status.STOPPED
    has_told = await turn.stop() or saw_it_stop or source.has_interrupted
    dropped = session.services.call(_drop_waiting_messages, source)
    if everything or (source.chat and source.chat.private):  # such as a webhook's run that reports to this chat
        others = await controller.stop(None if everything else source.chat, session, source.newest_row)
        has_told |= bool(others)
        for name, notices in others.items() if everything else ():
            turn.tell(Notice("{session}: {notices}", session=name, notices=Notice.sentences(*notices)))
    if saw_it_stop:
        turn.result.status = Status.DONE  # the stop itself has succeeded
    if everything and halt.is_on:
        turn.tell(Notice("Every agent is halted until you say /resume."))
    elif dropped and not source.chat:
        turn.tell(Notice("Messages that were waiting, and are dropped: {n}.", n=dropped))
    elif not (has_told or dropped):
        was_elsewhere = session.state.turn.status is Status.STOPPED and not process.is_gateway
        turn.tell(Notice("Stopped.") if was_elsewhere else Notice("Nothing is running."))
    if notice := reminders.remaining():
        turn.tell(notice)


def _drop_waiting_messages(
    stop: InputSource, journal: Journal, commands: ChatCommands, notifier: Notifier, store: Store, clock: Clock
) -> int:
    """Drop the messages that came before the stop and have not had their turn. The model and their senders are told."""

    def is_dropped(row: InboxRow) -> bool:
        typed = commands.in_message(row.message)
        is_earlier = row.id <= (stop.newest_row or 0) and row.id not in stop.rows
        # A command that has been attempted may have been carried out, and is reported by itself.
        return is_earlier and row.message.wakes and not (typed and (typed.command.survives_stop or row.attempts))

    if rows := list(filter(is_dropped, store.inbox.waiting(journal.agent, journal.key))):
        messages = [each.message for each in rows]
        notes = [each.as_event("This came before a stop, so do not act on it") for each in messages]
        journal.append(clock.now(), *notes, inbox_rows=[each.id for each in rows])
        for chat in dict.fromkeys(each.chat for each in messages):
            gists = [x.text or ", ".join(file.name for file in x.attachments) for x in messages if x.chat == chat]
            quoted = "; ".join(f"“{one_line(each, 60)}”" for each in gists[:10])
            notice = Notice("Not acted on, because of the stop: {messages}", messages=quoted)
            notifier.send(notice, journal.agent, chat or OWNER)
    return len(rows)


async def _resume(turn: Turn, argument: str, halt: HaltSwitch) -> None:
    """Let the agents go on after /stop all."""
    turn.tell(Notice("The agents can run again.") if halt.is_on else Notice("Nothing was halted."))
    halt.set(False)


STOP_COMMAND = ChatCommand(
    "stop", _stop, is_public=True, scans_files=False, interrupts=True, before_lock=_halt_at_once, survives_stop=True
)
RESUME_COMMAND = ChatCommand("resume", _resume, scans_files=False, is_repeatable=True)
