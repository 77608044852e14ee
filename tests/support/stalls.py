"""Commands that keep a turn busy, and a stand-in for a journal write on a full disk."""

from yabby.core.errors import YabbyError

ENDLESS_COMMAND = "exec 3> alive; sleep 300 & echo up > up; wait"
COMMAND_UNTIL_GO = "touch up; until [ -e go ]; do sleep 0.01; done"


def raise_disk_full(*events, **options):
    raise YabbyError("the disk is full")
