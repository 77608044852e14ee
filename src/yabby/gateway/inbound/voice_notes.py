"""`VoiceNotes`: turns a voice note, from whichever channel, into the words of its message."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from yabby.core.errors import YabbyError
from yabby.core.messages import OWNER, InboxMessage
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.tool import Meter
from yabby.core.values import Usage
from yabby.features.media.models import MediaModels
from yabby.shared.daily_budget import CAP_REACHED, DailyBudget
from yabby.shared.notifier import Notifier
from yabby.store.store import Store

MAX_MINUTES, MAX_MINUTES_FOR_OTHERS = 30, 3


@dataclass
class VoiceNotes:
    _models: MediaModels
    _budget: DailyBudget
    _notifier: Notifier
    _store: Store
    _clock: Clock

    async def transcribe(
        self, agent: str, message: InboxMessage, name: str, data: bytes, tell: Callable[[Notice], None] | None = None
    ) -> str:
        """Return the transcript, or "" if there is none. In that case the sender has been told.

        Notices go to the message's chat, unless there is another way to `tell` the sender.
        """
        transcriber = self._models.transcriber(for_voice_notes=True)
        tell = tell or partial(self._notifier.send, agent=agent, to=message.chat or OWNER)
        try:
            transcriber.require()
            if transcriber.needs_download and not message.public:
                tell(Notice("Fetching the model that listens to voice notes. This happens once, and can take minutes."))
            minutes = MAX_MINUTES_FOR_OTHERS if message.public else MAX_MINUTES
            meter = self._meter(agent, message.public)
            if words := (await transcriber.transcribe(io.BytesIO(data), name, None, meter, minutes)).text:
                return words
            tell(Notice("No speech was heard in that voice note."))
        except YabbyError as error:  # the cause can name paths and providers, which are not for a group or a guest
            notice = Notice("A voice note could not be transcribed. {why}", why=error)
            if message.public:
                self._notifier.send(notice, agent)
                notice = Notice("That voice note could not be transcribed. Please write it instead.")
            tell(notice)
        return ""

    def _meter(self, agent: str, is_for_others: bool) -> Meter:
        """Return a meter that records the cost, since no turn has begun. Guests and groups count toward the cap."""

        def require_budget() -> None:
            if is_for_others and self._budget.reached(agent):
                raise YabbyError(CAP_REACHED)

        def record(purpose: str, model: str, asked: str, usage: Usage) -> None:
            self._store.spending.add(self._clock.now(), agent, model, usage, is_for_others)

        return Meter(require_budget, record)
