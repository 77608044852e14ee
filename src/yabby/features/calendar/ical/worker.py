"""The process that `IcalWorker` starts."""

import warnings
from collections.abc import Callable
from typing import Any

import icalendar
from pydantic import validate_call

from yabby.core.notices import Notice
from yabby.core.values import Value
from yabby.features.calendar.ical import reading, writing
from yabby.features.calendar.ical.cpu_limit import CpuLimitReached, cpu_limit
from yabby.features.calendar.ical.times import EditError
from yabby.features.calendar.model import CalendarError
from yabby.models.worker_loop import serve

MAX_SECONDS_PER_EDIT = 10

_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "expand": validate_call(reading.expand),
    "create": cpu_limit(MAX_SECONDS_PER_EDIT)(validate_call(writing.create)),
    "change": cpu_limit(MAX_SECONDS_PER_EDIT)(validate_call(writing.change)),
    "delete": cpu_limit(MAX_SECONDS_PER_EDIT)(validate_call(writing.delete)),
}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    icalendar.use_zoneinfo()  # forgets the zones of earlier texts, since Outlook gives different zones the same name
    try:
        return {"result": _FUNCTIONS[request["function"]](**request["arguments"]).model_dump(mode="json")}
    except (CalendarError, EditError, CpuLimitReached) as error:
        return {"refusal": Notice.of(error)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the libraries would warn on the owner's terminal of what they have guessed
    serve(answer)
