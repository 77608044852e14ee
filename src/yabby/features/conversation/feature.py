"""Registers the conversation feature, and defines its chat commands /start, /new and /compact."""

from yabby.core.errors import UsageError
from yabby.core.events import ConversationStarted, Retried, Status
from yabby.core.messages import UserInput
from yabby.core.notices import Notice
from yabby.features.conversation.greeting import Greet
from yabby.features.feature import Feature
from yabby.features.jobs.reminders import SessionReminders
from yabby.runtime.loop import Loop
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn
from yabby.shared.halt import HaltSwitch


async def _start(turn: Turn, argument: str) -> None:
    """Say hello, and how to begin."""
    if turn.agent.public:
        turn.tell(Notice("Hello! Ask me anything. /stop ends a reply, and /new starts a fresh conversation."))
        return
    greeting = await Greet().run(turn) or Notice("Hello! Tell me what you need, in your own words.")
    turn.tell(Notice.lines([greeting, Notice("Say “stop” to stop me at any time. /help lists the commands.")]))


async def _new(turn: Turn, argument: str, reminders: SessionReminders) -> None:
    """Start a fresh conversation. The journal keeps the old one."""
    await turn.stop()
    turn.loop.append(ConversationStarted())
    turn.result.reply, turn.result.status = "", Status.DONE
    turn.tell(Notice("Started a fresh conversation."))
    if notice := reminders.remaining():
        turn.tell(notice)
    if argument:
        await turn.receive([UserInput(argument)])


async def _compact(turn: Turn, argument: str) -> None:
    """Summarise all but the last turns now. It happens by itself before the window is full."""

    async def compact(loop: Loop) -> None:
        if not await loop.compactor.on_request(turn.agent.models[0]):
            turn.tell(Notice("There is nothing to summarise yet: the last turns always stay as they are."))

    await turn.run_side_work(compact)


async def _retry(turn: Turn, argument: str, halt: HaltSwitch) -> None:
    """Ask the model again, after it has failed to answer. Nothing that was done is repeated."""
    halt.require_off()
    if not turn.journal.state.can_retry:
        raise UsageError(Notice("There is no failed reply to try again."))
    turn.loop.append(Retried(), inbox_rows=turn.source.rows)
    await turn.resume(rereads_files=True)


START_COMMAND = ChatCommand("start", _start, is_public=True, survives_stop=True)
NEW_COMMAND = ChatCommand("new", _new, is_public=True, interrupts=True, is_repeatable=True)
COMPACT_COMMAND = ChatCommand("compact", _compact)
RETRY_COMMAND = ChatCommand("retry", _retry)
FEATURE = Feature(chat_commands=[START_COMMAND, NEW_COMMAND, RETRY_COMMAND, COMPACT_COMMAND], requests=[Greet])
