"""A caller who stays after a turn has ended, to hear what the session does when it wakes."""

from typing import TYPE_CHECKING

from yabby.app import post, reminders
from yabby.app.result import Collector
from yabby.core.cues import SUB_AGENTS
from yabby.core.errors import YabbyError
from yabby.core.events import NoticeGiven, Status

if TYPE_CHECKING:
    from yabby.app.session import Session


_LOOK_EVERY = 0.2
"""Without a gateway: for a stop or a message from another terminal, which cannot call this one."""


async def listen(session: "Session", collector: Collector, for_good: bool) -> None:
    """Until its sub-agents and the turn that they wake have done all that they can, or `for_good`."""
    app, shown, progress, stops = session.app, session.cards_shown, (0, 0), session.stops
    session.listeners.append(collector)
    try:
        while collector.is_there:
            if not app.resident:
                await _keep_up(session, collector)
            app.waker.look(session)
            for card in [each for each in app.crew.cards(session) if each.id not in shown]:
                shown.add(card.id)
                collector.event(NoticeGiven(text=f"A sub-agent asks. {card}", approval=card.id))
            if (
                progress != (progress := (len(app.crew.finished(session)), len(session.standing.children)))
                and progress[1]
            ):
                collector.progress(SUB_AGENTS, *progress)
            for text in post.kept_for_the_owner(app) if for_good else ():
                collector.event(NoticeGiven(text=text))
            if (
                not for_good
                and not app.waker.is_working(session)
                and not (session.owes_stop and session.standing.later)
            ):
                break
            await session.changed(None if app.resident else _LOOK_EVERY)
    finally:
        session.listeners.remove(collector)
    if collector.result.status is Status.WAITING and session.stops != stops:  # by another caller, who was told
        for text in session.last_stop:
            collector.event(NoticeGiven(text=text))
        collector.result.status = Status.STOPPED
    elif collector.result.status in (Status.WAITING, Status.DONE) and app.crew.cards(session):
        collector.result.status = Status.NEEDS_APPROVAL
    app.waker.look(session)  # a question that this caller leaves open must reach the owner


async def _keep_up(session: "Session", collector: Collector) -> None:
    app = session.app
    session.yield_to_gateway()
    if fault := session.fault:
        session.fault = None
        raise YabbyError(fault)
    if not session.is_busy:
        session.journal.refresh()
        if session.standing.later and (session.owes_stop or app.is_halted):
            await session.stop_for(collector)
        for text in reminders.fire_without_a_gateway(session):
            collector.event(NoticeGiven(text=text))
