"""The loop's two dealings with the kit: what a message brings to mind, and what need not be written again."""

from yabby.core.events import Event, MessageReceived, ModelReplied, NoteAdded, ToolFinished
from yabby.core.kit import Kit
from yabby.core.render import render
from yabby.core.request import UserMessage
from yabby.core.tool import Tool, ToolError
from yabby.core.values import Label
from yabby.store import Journal

_OFFER = "These may bear on the last message. Read a skill's file before you follow it; find_tools shows a tool."
_HAS_ONE = "Not run: you have something like this already."


async def offers(kit: Kit | None, journal: Journal) -> list[Event]:
    unseen = journal.events[journal.standing.asked_at + 1 :]
    if not kit or not (said := [each.text for each in unseen if isinstance(each, MessageReceived)]):
        return []

    def known() -> str:
        request = render(journal.events)
        pieces = [piece for each in request.messages if isinstance(each, UserMessage) for piece in each.pieces]
        return "\n".join([*(each.text for each in request.files), *(x.text for x in pieces if x.kind == "note")])

    lines = await kit.offers("\n".join(said), known)
    return [NoteAdded(text="\n".join([_OFFER, *lines]), label=Label.OWNER)] if lines else []


def check_for_a_twin(kit: Kit | None, tool: Tool, journal: Journal) -> None:
    """Once for each thing in a conversation, and not for one that the model has had to do with there."""
    if not (kit and (draft := tool.draft()) and not (journal.standing.task and journal.standing.task.role == "script")):
        return
    if not (twin := kit.twin(draft)):
        return
    replies = [each for each in journal.events if isinstance(each, ModelReplied)]
    results = [each for each in journal.events if isinstance(each, ToolFinished)]
    finished = {each.call_id for each in results}
    is_known = any(twin.path in x.arguments for each in replies for x in each.calls if x.id in finished)
    if not (is_known or any(x.text.startswith(_HAS_ONE) and twin.path in x.text for x in results)):
        raise ToolError(f"{_HAS_ONE} {twin.text} If it will not do, improve it, or make this call again.", twin.label)
