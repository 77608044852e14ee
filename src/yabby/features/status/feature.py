"""Registers the status feature, and defines its chat commands /status and /help."""

from yabby.config.loader import Config
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import format_moment, one_line
from yabby.features.feature import Feature
from yabby.features.shell.background import BackgroundCommands
from yabby.features.status.agent_status import AgentStatus
from yabby.features.status.job_status import JobStatus
from yabby.features.status.report import HomeStatus
from yabby.features.status.tool import ShowStatus
from yabby.features.subagents.supervisor import SubagentSupervisor
from yabby.sandbox.detection import detect
from yabby.sandbox.launch import SandboxKind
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
    state = Notice.in_context("state", next((name for name, holds in states.items() if holds), "idle"))
    agent, key, model, usage = session.journal.agent, session.journal.key, turn.agent.models[0], session.state.usage
    sandbox, ids = detect(config.settings.sandbox), [each.id for each in session.approvals()]
    lines = [
        Notice("Agent {agent}, session {key}, model {model}", agent=agent, key=key, model=model),
        Notice("Context: about {size} of {window} tokens", size=f"{size:,}", window=f"{window:,}"),
        Notice("Used so far: {usage}", usage=usage),
        Notice("Workspace: {path}", path=turn.agent.workspace.root),
        Notice("State: {state}", state=state),
        Notice("Sandbox: {sandbox}", sandbox=Notice("none") if sandbox is SandboxKind.NONE else sandbox),
        Notice("Background commands: {count}", count=len(commands.running())),
        Notice("Open approvals: {ids}", ids=Notice.joined(", ", ids) or Notice("none")),
        *filter(None, [subagents.progress_line()]),
    ]
    for wait in (each.event for each in session.state.waits.values()):
        if wait.until:
            when = format_moment(wait.until, clock.now(), config.timezone)
            what = one_line(wait.what, 100) or Notice.in_context("wait", wait.reason)
            lines.append(Notice("Wakes at {when}: {what}", when=when, what=what))
    turn.tell(Notice.lines(lines))


async def _help(turn: Turn, argument: str, commands: ChatCommands) -> None:
    """List these commands."""
    if turn.agent.public:
        turn.tell(Notice("/stop ends the reply, and /new starts a fresh conversation."))
    else:
        # There are no columns, since a chat app's font has no fixed width. The terminal's chat lays out its own.
        lines = [Notice("/{name} – {about}", name=name, about=each.about) for name, each in commands.items()]
        turn.tell(Notice.lines(lines))


STATUS_COMMAND = ChatCommand("status", _status, survives_stop=True)
HELP_COMMAND = ChatCommand("help", _help, is_public=True, scans_files=False, survives_stop=True)
FEATURE = Feature(
    tools=[ShowStatus],
    chat_commands=[STATUS_COMMAND, HELP_COMMAND],
    services=[HomeStatus],
    turn_services=[AgentStatus, JobStatus],
)
