"""Tries a model for real, for `yabby setup`, `yabby doctor` and the Settings page."""

import asyncio
from collections.abc import Mapping

from yabby.config.home import Home
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.prompt.request import Piece, Request, UserMessage
from yabby.core.protocols import Model, ModelError
from yabby.core.values import Label, Section
from yabby.models.catalog import ModelCatalog
from yabby.models.providers import Provider

TIMEOUT_SECONDS = 60

_SYSTEM = Section(kind="instructions", name="instructions", text="This is a test of the connection.", label=Label.OWNER)
_REQUEST = Request((_SYSTEM,), (), (UserMessage((Piece("message", "Say OK."),)),), (), Label.OWNER)


class _SilentMonitor:
    """A `StreamMonitor` that shows nothing and sets no limit."""

    def _ignore(self, *_: object) -> None:
        pass

    text = notice = progress = on_request = on_output = allow_silence = on_assumed_price = _ignore


async def try_model(home: Home, reference: str, providers: Mapping[str, Provider]) -> None:
    """Try a model with these providers, which need not be saved yet. Raises as `send_test_request` does."""
    catalog = ModelCatalog(home.cache / "models")
    try:
        await send_test_request(catalog.open(reference, providers), reference)
    finally:
        await catalog.close()


async def send_test_request(model: Model, reference: str) -> None:
    """Raises `YabbyError` with the cause, which may quote the key."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await model.complete(_REQUEST, _SilentMonitor())
    except (ModelError, TimeoutError) as error:
        why = Notice.of(error) or Notice("no answer came in {seconds} s", seconds=TIMEOUT_SECONDS)
        raise YabbyError(Notice("{model} failed: {cause}", model=reference, cause=why)) from None
