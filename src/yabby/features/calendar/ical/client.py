"""`IcalWorker`: has iCalendar text read and written in a process of its own.

Anyone can send an invitation, and a few lines of one can take hours to expand. In a process that work can be limited
and stopped. The libraries' memory, and their shared cache of the time zones that a text defines, stay there too.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from yabby.core.notices import Notice
from yabby.features.calendar.model import (
    CalendarError,
    CalendarOwner,
    EventEdit,
    Expansion,
    Occurrence,
    Revision,
    Scope,
    TimeSpan,
)
from yabby.models.workers import Worker

IDLE_SECONDS = 60


class IcalWorker:
    """Each method calls the function of its name in `reading` or `writing`, and can raise `CalendarError`."""

    def __init__(self) -> None:
        self._worker = Worker("yabby.features.calendar.ical.worker")

    async def expand(self, texts: Sequence[str], span: TimeSpan, owner: CalendarOwner) -> Expansion:
        return Expansion.model_validate(await self._call("expand", texts=texts, span=span, owner=owner))

    async def create(self, uid: str, edit: EventEdit, owner: CalendarOwner, now: datetime) -> Revision:
        return Revision.model_validate(await self._call("create", uid=uid, edit=edit, owner=owner, now=now))

    async def change(
        self, text: str, occurrence: Occurrence, scope: Scope, edit: EventEdit, owner: CalendarOwner, now: datetime
    ) -> Revision:
        return Revision.model_validate(
            await self._call("change", text=text, occurrence=occurrence, scope=scope, edit=edit, owner=owner, now=now)
        )

    async def delete(
        self, text: str, occurrence: Occurrence, scope: Scope, owner: CalendarOwner, now: datetime
    ) -> Revision:
        return Revision.model_validate(
            await self._call("delete", text=text, occurrence=occurrence, scope=scope, owner=owner, now=now)
        )

    async def _call(self, function: str, **arguments: object) -> Any:
        request = {"function": function, "arguments": to_jsonable_python(arguments)}
        answer = await self._worker.ask(request, IDLE_SECONDS)
        if "error" in answer:
            raise CalendarError(Notice("The calendar's data could not be read: {why}", why=answer["error"]))
        if "refusal" in answer:
            raise CalendarError(answer["refusal"])
        return answer["result"]

    async def close(self) -> None:
        await self._worker.close()
