"""`SecondLooks`: asks one question of a second look, and returns its typed answer."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from yabby.core.prompt.request import side_request
from yabby.core.protocols import ModelError
from yabby.core.second_look.look import A, Look
from yabby.core.secrets import Secrets
from yabby.runtime.side_calls import SideCalls
from yabby.store.journal import Journal

MAX_SECONDS = 180.0

log = logging.getLogger(__name__)


@cache
def _prompt(purpose: str) -> str:
    return (files(__package__) / "prompts" / f"{purpose}.md").read_text("utf-8").strip()


@dataclass
class SecondLooks:
    _side_calls: SideCalls
    _journal: Journal
    _secrets: Secrets

    async def ask(self, look: Look[A], seconds: float = MAX_SECONDS) -> A | None:
        """Return the answer, or None if no model gives one of the right form in time. The call is journalled."""
        request = side_request(_prompt(look.purpose), self._secrets.mask(look.material))
        request = replace(request, look=look.purpose, answer_schema=look.answer_type.model_json_schema())
        with suppress(ModelError, TimeoutError):
            async with asyncio.timeout(seconds):
                reply = await self._side_calls.send(look.purpose, request, self._journal.state.turn.model)
            if answer := look.parse(reply):
                return answer
        log.info("The second look (%s) gave no answer that can be used", look.purpose)
        return None
