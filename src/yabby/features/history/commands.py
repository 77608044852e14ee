"""`yabby sessions`: lists sessions, prints a journal, and deletes one."""

import sys
from datetime import tzinfo
from typing import Annotated

from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core import events
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.values import Label
from yabby.features.history.deletion import DeleteConversation
from yabby.sessions.registry import Sessions
from yabby.store.journal import JournalEntry
from yabby.store.store import Store
from yabby.ui.terminal.command import Json, argument, command, option
from yabby.ui.terminal.output import out, print_json, print_result, table, timestamp, translated, warn
from yabby.ui.terminal.prompts import confirm

_Key = Annotated[str, argument("KEY", "From `yabby sessions list`.")]
_Agent = Annotated[str | None, option("--agent", "ID", "If several agents have that key.")]


@command("sessions list")
def list_sessions(config: ConfigSource, store: Store, as_json: Json = False) -> None:
    """List sessions, newest first."""
    sessions, zone = store.sessions(), config.current.timezone
    fields = [{**vars(each), "updated": timestamp(each.updated, zone)} for each in sessions]
    rows = [[x.key, x.agent, str(x.messages), f"{x.updated.astimezone(zone):%Y-%m-%d %H:%M}"] for x in sessions]
    text = table(
        [
            Notice.in_context("column", "session"),
            Notice.in_context("column", "agent"),
            Notice.in_context("column", "messages"),
            Notice.in_context("column", "updated"),
        ],
        rows,
        right=[2],
        if_empty=Notice("There are no sessions yet."),
    )
    print_result(as_json, fields, text)


@command("sessions delete")
async def delete(
    sessions: Sessions,
    store: Store,
    key: _Key,
    agent: _Agent = None,
    yes: Annotated[bool, option("--yes -y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> int:
    """Erase a session's messages for good. Its files, notes, jobs and reminders stay."""
    session = sessions.get(key, _agent_with(store, key, agent))
    if sys.stdin.isatty() and not yes and not confirm(Notice("Erase that for good?")):
        warn(Notice("Nothing was erased."))
        return 1
    if not session.state.is_over:
        await session.stop()
    await session.run(DeleteConversation())
    print_result(as_json, {"agent": session.journal.agent, "key": key}, Notice("The conversation is deleted."))
    return 0


def _agent_with(store: Store, key: str, agent: str | None) -> str:
    """Return the agent whose session the key means."""
    agents = [x.agent for x in store.sessions() if x.key == key and (not agent or x.agent == agent.lower())]
    if not agents:
        raise UsageError(Notice("There is no session {key}. `yabby sessions list` shows them.", key=repr(key)))
    if len(agents) > 1 and MAIN not in agents:
        raise UsageError(
            Notice(
                "Several agents have a session {key}. Add --agent with one of {names}.",
                key=repr(key),
                names=Notice.joined(", ", agents),
            )
        )
    return MAIN if MAIN in agents else agents[0]


@command("sessions history")
def show_history(config: ConfigSource, store: Store, key: _Key, agent: _Agent = None, as_json: Json = False) -> None:
    """Show a session's whole journal."""
    entries, zone = store.journal(_agent_with(store, key, agent), key).entries(), config.current.timezone
    if as_json:
        print_json([_fields(each, zone) for each in entries])
        return
    for each in entries:
        label = f" ({translated(Notice('untrusted'))})" if each.event.label is Label.UNTRUSTED else ""
        detail = translated(_detail(each.event)).replace("\n", "\n    ")
        when = f"{each.at.astimezone(zone):%Y-%m-%d %H:%M:%S}"
        kind = translated(Notice.in_context("event", each.event.kind.replace("_", " ")))
        out(f"{when} {kind}{label}" + (f": {detail}" if detail else ""))


def _fields(entry: JournalEntry, zone: tzinfo) -> dict[str, object]:
    event, at = entry.event, entry.at.astimezone(zone).isoformat(timespec="milliseconds")
    internal = {"reminder"} if isinstance(event, events.NoticeGiven) else None
    return {"seq": entry.seq, "at": at, "kind": event.kind, **event.model_dump(mode="json", exclude=internal)}


def _detail(event: events.Event) -> str:
    match event:
        case events.PromptFrozen():
            return ", ".join(each.name for each in event.sections)
        case events.ModelAsked() | events.ModelChosen():
            return event.model or Notice("the default")
        case events.ModelReplied():
            calls = [f"[{call.id}] {call.name} {call.arguments}" for call in event.calls]
            return "\n".join(filter(None, [translated(str(event.usage)), event.text, *calls]))
        case events.ModelFailed() | events.CompactionFailed():
            return event.cause
        case events.ToolStarted() | events.ApprovalRequested() | events.CallRefused():
            return Notice("[{id}] {action} ({why})", id=event.call_id, action=event.action, why=event.reason)
        case events.ApprovalAnswered():
            return f"[{event.call_id}] {event.answer}"
        case events.ToolFinished():
            return f"[{event.call_id}] {event.outcome}\n{event.text}"
        case events.ChatJoined():
            return str(event.chat)
        case events.MessageReceived() if event.sender:
            return Notice("[from {sender}] {text}", sender=event.sender, text=event.text)
        case events.Compacted():
            return Notice.lines(
                [event.summary, *(Notice("kept: {text}", text=each.text) for each in event.instructions)]
            )
        case events.OutputsPruned():
            return Notice(
                "{trimmed} trimmed, {cleared} cleared", trimmed=len(event.trimmed), cleared=len(event.cleared)
            )
        case events.ModelConsulted():
            return f"{event.purpose}, {translated(str(event.usage))}"
        case events.MessagesRead():
            return Notice.lines(Notice("kept: {text}", text=each) for each in event.instructions)
        case events.RepliesRead():
            return "\n".join(each.sentence for each in event.promises)
        case events.RequestRead():
            return Notice.joined(", ", [*map(str, event.permits), *(name for name, _ in event.written)])
        case events.HoldEnded():
            return event.wants or ""
        case events.WorkHeld():
            return f"[{event.id}] {event.message}"
        case events.TurnEnded():
            return Notice.in_context("state", event.status)
        case events.Deferred():
            awaited = Notice("until {until}", until=f"{event.until:%Y-%m-%d %H:%M:%S}") if event.until else event.child
            reason = translated(Notice.in_context("wait", event.reason))
            return f"[{event.id}] {reason} {translated(awaited or '')} {event.what}"
        case events.Woke():
            return " ".join([*(f"[{each}]" for each in event.ids), event.text]).strip()
        case events.Unreadable():
            return Notice("a damaged {was} record", was=event.was)
    return getattr(event, "text", "")
