"""`PromptNotes`: lets a feature tell the model something just before it is asked."""

from collections.abc import Sequence

from yabby.core.events import ModelReplied, NoteAdded
from yabby.core.values import Label
from yabby.runtime.second_looks.caller import SecondLooks


class PromptNotes:
    """The base of a turn service whose notes depend on what the prompt already holds."""

    def untold(self, context: Label) -> Sequence[NoteAdded]:
        """Return the notes for a prompt with this label. Leave out those in the journal, or the turn cannot go on."""
        raise NotImplementedError

    async def in_place_of(self, reply: ModelReplied, looks: SecondLooks) -> Sequence[NoteAdded]:
        """Return the notes that the model should have had for this reply. If there are any, it is asked again."""
        return []
