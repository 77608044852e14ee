"""Finds the files that a turn has written, with its sub-agents and background commands, in the snapshots."""

from datetime import UTC, datetime

from yabby.core.changes import Place
from yabby.core.events import SUBAGENT_PREFIX, ConversationStarted, TurnEnded, Woke
from yabby.store.event_reader import EventReader, SessionName
from yabby.store.snapshots.versions import FileVersions

MAX_LISTED = 500

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def written_places(
    reader: EventReader, versions: FileVersions, name: SessionName, end_seq: int, end: datetime
) -> list[Place]:
    """Return the files that were written between the end of the turn before and this end of a turn.

    A turn that goes on after a wait or a card has one change set, so its last end lists all its files.
    """
    earlier = reader.before(name, end_seq, 1, (TurnEnded, ConversationStarted))
    start_seq, start = (earlier[0].seq, earlier[0].at) if earlier else (0, _LONG_AGO)

    def is_of_this_turn(turn_key: str, at: float) -> bool:
        """A turn's key is the number of its first event. It decides where the times are equal."""
        began = int(turn_key) if turn_key.isdecimal() else 0
        return began <= end_seq and (began > start_seq or at > start.timestamp())

    sets = [key for key, turn_key, at in versions.sets_during(*name, start, end) if is_of_this_turn(turn_key, at)]
    for wake in [each.event for each in reader.within(name, start_seq, end_seq, [Woke])]:
        for child in wake.ids if isinstance(wake, Woke) else ():
            sets += [key for key, *_ in versions.sets_during(name[0], SUBAGENT_PREFIX + child, _LONG_AGO, end)]
    return list(dict.fromkeys(place for each in sets for place in versions.written(each, MAX_LISTED)))[:MAX_LISTED]
