"""`Offers`: the changes that yabby proposes unasked, as the code that lists and answers cards knows them."""

from yabby.core.cards import Card
from yabby.core.changes import Hold
from yabby.core.notices import Notice
from yabby.runtime.changes.tracker import ChangeTracker


class Offers:
    """The base of the service that words and answers each hold for which `is_offer` is true."""

    def card(self, hold: Hold) -> Card:
        raise NotImplementedError

    async def answer(self, tracker: ChangeTracker, hold: Hold, approved: bool) -> Notice:
        """Make the change or drop it, and return what to tell the owner."""
        raise NotImplementedError
