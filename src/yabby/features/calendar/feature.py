"""Registers the calendar feature."""

from yabby.features.calendar.ical.client import IcalWorker
from yabby.features.calendar.planner import CalendarPlanner
from yabby.features.calendar.section import CalendarSettings
from yabby.features.calendar.service import Calendars
from yabby.features.calendar.setup import CalendarSetup
from yabby.features.calendar.tool import CalendarTool
from yabby.features.feature import Feature

FEATURE = Feature(
    tools=[CalendarTool],
    services=[IcalWorker, CalendarSetup],
    private_turn_services=[Calendars, CalendarPlanner, CalendarSettings],
)
