"""Talks to the servers that hold calendars: ICS feeds, CalDAV servers, and Google's sign-in."""
