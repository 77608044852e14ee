"""The X-ray page: what one model call was given."""

import json

from pydantic import TypeAdapter
from starlette.responses import Response

from yabby.core.events import ModelAsked, ModelConsulted, ModelFailed, ModelReplied
from yabby.core.notices import Notice
from yabby.core.prompt.request import Request
from yabby.core.second_look.look import PURPOSES
from yabby.features.xray.request_breakdown import PARTS, RequestBreakdown
from yabby.store.event_reader import END, SessionName
from yabby.store.journal import JournalEntry
from yabby.ui.web.files import picture
from yabby.ui.web.http import Refusal
from yabby.ui.web.view import View, get

NEARBY = 5

_CALLS = (ModelAsked, ModelConsulted)
_MAX_LOOKS_IN_A_ROW = 15


def _call_at(view: View, name: SessionName) -> JournalEntry | None:
    """Return the last model call up to the event in the query. A reply thus names its own call.

    With no event in the query, the second looks that follow a reply are passed over.
    """
    count = 1 if "call" in view.query else _MAX_LOOKS_IN_A_ROW
    calls = view.event_reader.before(name, view.number("call", END - 1) + 1, count, _CALLS)
    others = [x for x in calls if not (isinstance(x.event, ModelConsulted) and x.event.purpose in PURPOSES)]
    return next(reversed(others or calls), None)


def _outcome(view: View, name: SessionName, call: JournalEntry) -> JournalEntry | None:
    """Return the call's reply or failure, or None if it was stopped or is still going on."""
    if isinstance(call.event, ModelConsulted):
        return call
    following = view.event_reader.after(name, call.seq, 1, (ModelAsked, ModelReplied, ModelFailed))
    return next((x for x in following if getattr(x.event, "model", "") and x.event.kind != "model_asked"), None)


def _breakdown(view: View) -> RequestBreakdown:
    if not (call := _call_at(view, name := view.session)):
        raise Refusal(404, Notice("That is no longer in the journal."))
    return view.services.call(RequestBreakdown, name, call, _outcome(view, name, call))


async def _xray(view: View) -> Response:
    recent = [each.name for each in view.event_reader.sessions()[:100]]
    candidates = [view.session] if "session" in view.query else recent
    name, call = next(((x, call) for x in candidates if (call := _call_at(view, x))), (view.session, None))
    if not call:
        return view.page("xray", breakdown=None)
    earlier = view.event_reader.before(name, call.seq, NEARBY, _CALLS)
    later = view.event_reader.after(name, call.seq, NEARBY, _CALLS)
    return view.page(
        "xray",
        name=name,
        title=view.titles.title(name),
        breakdown=view.services.call(RequestBreakdown, name, call, _outcome(view, name, call)),
        earlier=earlier,
        later=later,
        calls=[(each, _outcome(view, name, each)) for each in reversed([*earlier, call, *later])],
    )


async def _part(view: View) -> Response:
    breakdown = _breakdown(view)
    part = breakdown.parts[PARTS.index(view.choice("part", *PARTS))]
    return view.page("xray_part", name=view.session, breakdown=breakdown, part=part)


async def _picture(view: View) -> Response:
    items = _breakdown(view).items[view.number("item") :]
    return picture(items[0].images if items else (), view.number("n"))


async def _request(view: View) -> Response:
    breakdown = _breakdown(view)
    fields = TypeAdapter(Request).dump_python(breakdown.request, mode="json", include={"system", "tools", "messages"})
    headers = {"Content-Disposition": f'attachment; filename="request-{breakdown.entry.seq}.json"'}
    text = json.dumps({"model": breakdown.model, **fields}, ensure_ascii=False, indent=2)
    return Response(text, headers=headers, media_type="application/json")


ROUTES = [get("/xray", _xray), get("/xray/part", _part), get("/xray/picture", _picture), get("/xray/request", _request)]
