"""`yabby sessions`."""

from yabby.app import App
from yabby.app.commands import usage_line
from yabby.app.home import MAIN
from yabby.cli.output import out, print_json, table
from yabby.core import events
from yabby.core.errors import UsageError
from yabby.core.values import Label


def list_sessions(app: App, as_json: bool) -> None:
    found = [(each, each.updated.astimezone(app.config.timezone)) for each in app.store.sessions()]
    if as_json:
        print_json([{**vars(each), "updated": at.isoformat(timespec="seconds")} for each, at in found])
    elif found:
        rows = [[each.key, each.agent, str(each.messages), f"{at:%Y-%m-%d %H:%M}"] for each, at in found]
        table([["session", "agent", "messages", "updated"], *rows], right=(2,))
    else:
        out("There are no sessions yet.")


def show(app: App, key: str, agent: str | None, as_json: bool) -> None:
    agents = [
        each.agent for each in app.store.sessions() if each.key == key and each.agent == (agent or each.agent).lower()
    ]
    if not agents:
        raise UsageError(f"There is no session {key!r}. `yabby sessions list` shows them.")
    if len(agents) > 1 and MAIN not in agents:
        raise UsageError(f"Several agents have a session {key!r}. Add --agent with one of {', '.join(agents)}.")
    entries = app.store.journal(MAIN if MAIN in agents else agents[0], key).entries()
    if as_json:
        print_json(
            [
                {
                    "seq": each.seq,
                    "at": each.at.astimezone(app.config.timezone).isoformat(timespec="milliseconds"),
                    "kind": each.event.kind,
                    **each.event.model_dump(mode="json"),
                }
                for each in entries
            ]
        )
        return
    for each in entries:
        label = " (untrusted)" if each.event.label is Label.UNTRUSTED else ""
        detail = _detail(each.event).replace("\n", "\n    ")
        when = f"{each.at.astimezone(app.config.timezone):%Y-%m-%d %H:%M:%S}"
        out(f"{when} {each.event.kind.replace('_', ' ')}{label}" + (f": {detail}" if detail else ""))


def _detail(event: events.Event) -> str:
    match event:
        case events.PromptFrozen():
            return ", ".join(each.name for each in event.sections)
        case events.ModelAsked() | events.ModelChosen():
            return event.model or "the default"
        case events.ModelReplied():
            calls = [f"[{call.id}] {call.name} {call.arguments}" for call in event.calls]
            return "\n".join(filter(None, [usage_line(event.usage), event.text, *calls]))
        case events.ModelFailed():
            return event.cause
        case events.ToolStarted() | events.ApprovalRequested() | events.CallRefused():
            return f"[{event.call_id}] {event.action} ({event.reason})"
        case events.ApprovalAnswered():
            return f"[{event.call_id}] {event.answer}"
        case events.ToolFinished():
            return f"[{event.call_id}] {event.outcome}\n{event.text}"
        case events.ChatJoined():
            return str(event.chat)
        case events.MessageReceived() if event.sender:
            return f"[from {event.sender}] {event.text}"
        case events.Compacted():
            return "\n".join([event.summary, *(f"kept: {each.text}" for each in event.instructions)])
        case events.OutputsPruned():
            return f"{len(event.trimmed)} trimmed, {len(event.cleared)} cleared"
        case events.ModelConsulted():
            return f"{event.purpose}, {usage_line(event.usage)}"
        case events.CompactionFailed():
            return event.cause
        case events.TurnEnded():
            return event.status
        case events.Deferred():
            return (
                f"[{event.id}] {event.reason} "
                f"{f'until {event.until:%Y-%m-%d %H:%M:%S}' if event.until else event.child} {event.what}"
            )
        case events.Woke():
            return " ".join([*(f"[{each}]" for each in event.ids), event.text]).strip()
        case events.Unreadable():
            return f"a damaged {event.was} record"
    return getattr(event, "text", "")
