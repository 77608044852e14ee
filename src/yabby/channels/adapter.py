"""`Adapter`: a base class with what is the same in most adapters, so that each states only where its app differs."""

from contextlib import AsyncExitStack
from functools import cached_property

from yabby.channels import Rich

MAX_DOWNLOAD_BYTES = 100_000_000  # a file is held in memory


class Adapter:
    """A subclass adds `check`, `listen` and `send`."""

    max_chars = 4_000
    max_file_bytes = 0
    max_download_bytes = MAX_DOWNLOAD_BYTES
    """yabby refuses an attachment whose stated size is larger, and does not call `download`."""
    has_buttons = False
    has_fixed_width = True
    """Whether the app has a monospace font. Without one, tables are sent as lists."""
    personal = False

    @cached_property
    def resources(self) -> AsyncExitStack:
        """What `close` releases. Add to it with `push_async_callback`."""
        return AsyncExitStack()

    def fits(self, text: Rich) -> bool:
        return len(text.plain().text) <= self.max_chars

    async def close(self) -> None:
        await self.resources.aclose()
