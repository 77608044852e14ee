"""`PendingSignIns`: the OAuth sign-ins that wait for the owner's browser, and were begun in a chat or page."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.net.redirect_listener import RedirectListener, ShowLink
from yabby.shared.tasks import Tasks

SignIn = Callable[[ShowLink], Awaitable[Notice]]
"""A whole sign-in. It returns what to tell the owner, or raises `YabbyError`."""


@dataclass
class _Pending:
    link: str
    listener: RedirectListener
    task: "asyncio.Task[Notice]"
    is_pasted: bool = False


class PendingSignIns:
    def __init__(self) -> None:
        self._tasks = Tasks()
        self._by_name: dict[str, _Pending] = {}

    async def close(self) -> None:
        await self._tasks.close()

    async def start(self, name: str, sign_in: SignIn, tell: Callable[[Notice], None]) -> str:
        """Return the link of a sign-in that goes on in the background. `tell` gets its outcome. Raises `YabbyError`."""
        if (pending := self._by_name.get(name)) and not pending.task.done():
            return pending.link
        shown: asyncio.Future[_Pending] = asyncio.get_running_loop().create_future()

        async def run() -> Notice:
            try:
                outcome = await sign_in(lambda link, listener: shown.set_result(_Pending(link, listener, task)))
            except YabbyError as error:
                outcome = Notice.of(error)
            if shown.done() and not shown.result().is_pasted:
                tell(outcome)
            return outcome

        task = self._tasks.start(run())
        await asyncio.wait([shown, task], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        if not shown.done():
            raise YabbyError(task.result())
        self._by_name[name] = shown.result()
        return shown.result().link

    async def outcome(self, name: str) -> Notice | None:
        """Return how the last sign-in of that name has ended, or None while the browser has not come back."""
        pending = self._by_name.get(name)
        return await asyncio.shield(pending.task) if pending and pending.listener.has_address else None

    async def finish(self, address: str) -> Notice:
        """End a sign-in with the address that the owner has pasted, and return its outcome. Raises `UsageError`."""
        for pending in self._by_name.values():
            if not pending.task.done() and pending.listener.take(address.strip()):
                pending.is_pasted = True
                return await asyncio.shield(pending.task)
        raise UsageError(Notice("No sign-in waits for that address. It may have run out of time, so start it again."))
