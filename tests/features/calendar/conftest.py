"""Makes the calendar fixtures known here alone, so that other tests do not wait for Radicale's import."""

from support.calendars import ical_in_process, radicale

__all__ = ["ical_in_process", "radicale"]
