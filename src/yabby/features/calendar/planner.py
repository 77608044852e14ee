"""`CalendarPlanner`: works out what a write would do, from the events as the server has them, and writes nothing.

So the gate and the owner's card get their facts from the server, and never from the model.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from uuid import NAMESPACE_URL, uuid5

from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.tool import CallKey, Output, ToolError
from yabby.core.values import CALENDAR, Action, Effect, Label, Permit
from yabby.features.calendar.ical.client import IcalWorker
from yabby.features.calendar.model import CalendarError, EventEdit, Occurrence, Scope, TimeSpan
from yabby.features.calendar.servers.caldav import EventResource
from yabby.features.calendar.servers.connection import NoAnswerError
from yabby.features.calendar.service import Calendars
from yabby.features.calendar.source import FoundCalendar, ListedEvent
from yabby.features.calendar.wording import LONGEST_SHOWN, described, differences, list_line, when, who_is_told


@dataclass(frozen=True)
class PlannedWrite:
    action: Action
    perform: Callable[[CallKey], Awaitable[Output]]


@dataclass
class _Deletion:
    """What is to become of one stored event."""

    calendar: FoundCalendar
    resource: EventResource
    text: str | None
    descriptions: list[Notice]


@dataclass
class CalendarPlanner:
    _calendars: Calendars
    _worker: IcalWorker
    _clock: Clock

    async def add(self, name: str | None, edit: EventEdit) -> PlannedWrite:
        calendar, zone, now = await self._calendars.for_adding(name), self._calendars.zone, self._clock.now()
        with _tool_errors("Nothing was added."):
            draft = await self._worker.create("draft", edit, calendar.owner, now)
        new = draft.after
        assert new
        what = described(new, calendar.name, zone, "series")

        async def perform(key: CallKey) -> Output:
            # The same call gives the same UID, so that a repeat after a crash cannot store a second event.
            uid = str(uuid5(NAMESPACE_URL, f"{key} {edit.model_dump_json()}"))
            with _tool_errors("Nothing was added."):
                if same := await self._same_event(new, calendar):
                    advice = "To invite someone or to set another field, use change."
                    return Output(
                        f"It is in the calendar already, and was not added again. {advice}\n{list_line(same, zone)}"
                    )
                made = await self._worker.create(uid, edit, calendar.owner, now)
            assert made.text
            assert made.after
            assert calendar.collection
            with _write_errors():
                await calendar.source.caldav.create(calendar.collection, uid, made.text)
            told = _delivery(made.notifies, calendar)
            result = f"Added for {when(new, zone)} ({zone}), with id {ListedEvent(calendar, made.after, None).id}."
            notice = Notice.sentences(Notice("Added {event}.", event=what), told)
            return Output(f"{result} {told or ''}".strip(), Label.OWNER, notice=notice)

        return PlannedWrite(_action("add", [what], draft.notifies, calendar), perform)

    async def change(self, event_id: str, scope: Scope | None, edit: EventEdit) -> PlannedWrite:
        if scope == "following":
            advice = "Delete with scope=following, and add a new series."
            raise ToolError(f"Not run: change takes scope=occurrence or series. {advice}", Label.OWNER)
        [event] = await self._calendars.find([event_id])
        calendar, zone, resource, scope = event.calendar, self._calendars.zone, _stored(event), _scope(event, scope)
        with _tool_errors("Nothing was changed."):
            revision = await self._worker.change(
                resource.text, event.occurrence, scope, edit, calendar.owner, self._clock.now()
            )
        before, after = revision.before, revision.after
        assert before
        assert after
        lines = [described(before, calendar.name, zone, scope), *differences(before, after, zone)]

        async def perform(_: CallKey) -> Output:
            may_not_show = edit.alarm_minutes is not None or (
                scope == "series" and (edit.timezone or edit.remove_attendees)
            )
            if before == after and not may_not_show:
                return Output("Nothing was changed: the event has these values already.", Label.OWNER)
            with _write_errors():
                await calendar.source.caldav.replace(resource, revision.text)
            told = filter(None, [_delivery(revision.notifies, calendar)])
            done = Notice.lines([Notice("Changed {event}:", event=lines[0]), *lines[1:], *told])
            if scope == "series":
                rest = "What was changed in single occurrences is kept. List again for the new ids."
            else:
                rest = f"Its id is now {ListedEvent(calendar, after, None).id}."
            return Output(f"{done}\n{rest}", notice=done)

        action = _action("change", lines, revision.notifies, calendar, _loss(before, after, edit))
        return PlannedWrite(action.model_copy(update={"deletes": revision.shortens_series}), perform)

    async def delete(self, ids: Sequence[str], scope: Scope | None) -> PlannedWrite:
        deletions: dict[str, _Deletion] = {}
        people: list[str] = []
        for event in await self._calendars.find(list(dict.fromkeys(ids))):
            calendar, resource, own_scope = event.calendar, _stored(event), _scope(event, scope)
            deletion = deletions.setdefault(resource.url, _Deletion(calendar, resource, resource.text, []))
            deletion.descriptions.append(described(event.occurrence, calendar.name, self._calendars.zone, own_scope))
            if deletion.text:
                with _tool_errors("Nothing was deleted."):
                    revision = await self._worker.delete(
                        deletion.text, event.occurrence, own_scope, calendar.owner, self._clock.now()
                    )
                deletion.text = revision.text
                people += revision.notifies

        async def perform(_: CallKey) -> Output:
            done: list[Notice] = []
            for each in deletions.values():
                try:
                    with _write_errors():
                        await each.calendar.source.caldav.replace(each.resource, each.text)
                except ToolError as error:
                    if not done:
                        raise
                    rest = f"It stopped at {each.descriptions[0]}. {error}"
                    return Output("\n".join([*done, rest]), notice=Notice.lines(done))
                done += [Notice("Deleted {event}.", event=x) for x in each.descriptions]
            return Output(Notice.lines(done), notice=Notice.lines(done))

        lines = [line for each in deletions.values() for line in each.descriptions]
        loss = Notice("a deleted event cannot be brought back")
        return PlannedWrite(_action("delete", lines, tuple(dict.fromkeys(people)), None, loss), perform)

    async def _same_event(self, new: Occurrence, calendar: FoundCalendar) -> ListedEvent | None:
        def key(event: Occurrence) -> object:
            return event.title.casefold(), event.start, event.end, bool(event.repeat)

        agenda = await calendar.source.agenda(calendar, TimeSpan(start=new.start, end=new.start + timedelta(minutes=1)))
        return next((each for each in agenda.events if key(each.occurrence) == key(new)), None)


def _action(
    verb: str,
    lines: Sequence[Notice],
    people: Sequence[str],
    calendar: FoundCalendar | None,
    loss: Notice | None = None,
) -> Action:
    """Describe a write that puts text in `calendar`. No grant covers a `loss`, which says what is gone for good."""
    permits = [Permit(verb="send invitations to", target=each) for each in people]
    caution = Notice("other people are told of it") if people else ""
    if calendar and calendar.collection and calendar.collection.is_someone_elses:
        # The address names it, since its owner can give it the title of any other calendar.
        permits.append(Permit(verb="write to the calendar", target=calendar.collection.url))
        caution = Notice("someone other than the owner would read it")
    return Action(
        effect=Effect.IRREVERSIBLE if loss else Effect.REACH_OUT if permits else Effect.UNDOABLE,
        account=CALENDAR,
        verb=verb,
        target=Notice.lines([*lines, *([who_is_told(people)] if people else [])]),
        caution=loss or caution,
        permits=() if loss else tuple(permits),
        notifies=tuple(people),
    )


def _loss(before: Occurrence, after: Occurrence, edit: EventEdit) -> Notice | None:
    """Say what a change destroys that its notice would not be enough to put back."""
    if before.recurrence_id and edit.repeat is not None and (before.repeat != after.repeat or not edit.repeat):
        return Notice("a new rule can drop occurrences of the series")
    for old, new in ((before.title, after.title), (before.location, after.location)):
        if old not in new and len(old) > LONGEST_SHOWN:
            return Notice("it overwrites text in the event")
    return Notice("it overwrites text in the event") if before.notes not in after.notes else None


def _stored(event: ListedEvent) -> EventResource:
    if not (event.resource and event.calendar.is_writable):
        raise ToolError(f"Nothing was done: {event.id} is in a read-only calendar.", Label.OWNER)
    return event.resource


def _scope(event: ListedEvent, given: Scope | None) -> Scope:
    if not event.occurrence.recurrence_id:
        return "occurrence"
    if not given:
        choices = "occurrence for this one, series for all, or to delete it and the later ones, following"
        raise ToolError(f"Not run: {event.id} repeats. Give scope: {choices}.", Label.OWNER)
    return given


def _delivery(people: Sequence[str], calendar: FoundCalendar) -> Notice | None:
    if not people:
        return None
    if calendar.sends_invitations:
        return who_is_told(people)
    return Notice("This server does not say that it sends invitations, so the attendees may not be told.")


@contextmanager
def _tool_errors(outcome: str) -> Iterator[None]:
    try:
        yield
    except CalendarError as error:
        raise ToolError(f"{outcome} {error}") from None


@contextmanager
def _write_errors() -> Iterator[None]:
    try:
        yield
    except NoAnswerError as error:
        raise ToolError(f"{error} It may have been done all the same. List that day before you try again.") from None
    except CalendarError as error:
        raise ToolError(f"It was not done. {error}") from None
