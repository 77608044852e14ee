"""Reads and writes iCalendar text. All but `client` runs in a worker process, and does no I/O."""
