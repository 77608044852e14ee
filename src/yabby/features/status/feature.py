"""Registers the status feature, and defines its chat commands /status and /help."""

from yabby.config.loader import Config
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import format_moment, one_line
from yabby.features.feature import Feature
from yabby.features.shell.background import BackgroundCommands
from yabby.features.status.report import HomeStatus
from yabby.features.subagents.supervisor import SubagentSupervisor
from yabby.sandbox.shell import detect
from yabby.sessions.chat_commands import ChatCommand, ChatCommands
from yabby.sessions.session import Session
from yabby.sessions.turn import Turn
from yabby.shared.halt import HaltSwitch


async def _status(
    turn: Turn,
    argument: str,
    session: Session,
    commands: BackgroundCommands,
    subagents: SubagentSupervisor,
    halt: HaltSwitch,
    config: Config,
    clock: Clock,
) -> None:
    """Show the session, its size and what it has cost."""
    size, window = sum(turn.loop.preview()[0].sizes().values()), turn.agent.model.context_window
    states = {"halted": halt.is_on, "working": session.lock.is_running, "waiting": session.state.waits}
    lines = [
        f"Agent {session.journal.agent}, session {session.journal.key}, model {turn.agent.models[0]}",
        f"Context: about {size:,} of {window:,} tokens",
        f"Used so far: {session.state.usage}",
        f"Workspace: {turn.agent.workspace.root}",
        f"State: {next((name for name, holds in states.items() if holds), 'idle')}",
        f"Sandbox: {detect(config.settings.sandbox)}",
        f"Background commands: {len(commands.running())}",
        f"Open approvals: {', '.join(each.id for each in session.approvals()) or 'none'}",
        *filter(None, [subagents.progress_line()]),
    ]
    for wait in (each.event for each in session.state.waits.values()):
        if wait.until:
            when = format_moment(wait.until, clock.now(), config.timezone)
            lines.append(f"Wakes at {when}: {one_line(wait.what, 100) or wait.reason}")
    turn.tell(Notice.lines(lines))


async def _help(turn: Turn, argument: str, commands: ChatCommands) -> None:
    """List these commands."""
    if turn.agent.public:
        turn.tell(Notice("/stop ends the reply, and /new starts a fresh conversation."))
    else:
        turn.tell(Notice.lines(f"/{name:<8} {command.run.__doc__}" for name, command in commands.items()))


STATUS_COMMAND = ChatCommand("status", _status, survives_stop=True)
HELP_COMMAND = ChatCommand("help", _help, is_public=True, scans_files=False, survives_stop=True)
FEATURE = Feature(chat_commands=[STATUS_COMMAND, HELP_COMMAND], services=[HomeStatus])
