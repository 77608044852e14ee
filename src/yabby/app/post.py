"""The way from the `message` tool into the outbox."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from yabby.app import directory
from yabby.core.messages import Attachment, FileKind, Letter
from yabby.core.tool import ToolError
from yabby.core.values import Address, Label
from yabby.workspace.disk import replace_file

if TYPE_CHECKING:
    from yabby.app.session import Session

WAIT_SECONDS = 60


class SessionPost:
    def __init__(self, session: "Session") -> None:
        self._session, self._app, self._agent = session, session.app, session.journal.agent

    def find(self, to: str | None) -> Address:
        accounts = directory.accounts(self._app.config.settings)
        known = [chat for each in accounts.values() for chat in each.chats_of(self._agent)]
        here = self._session.standing.turn.chat
        if here and here.channel in accounts and accounts[here.channel].admits(here):
            known = list(dict.fromkeys([here, *known]))
        wanted = (to or "owner").strip().lower()
        for chat in known:
            kind, place = chat.channel.partition(".")[0], str(chat).partition(":")[2]
            names = [place, str(chat), f"{kind}:{place}", *(["owner", kind, chat.channel] if chat.private else [])]
            if wanted in map(str.lower, names):
                return chat
        if not known:
            raise ToolError("Nothing was sent: no chat app is set up. The owner can run `yabby setup`.", Label.OWNER)
        listed = ", ".join(f"{chat}{' (the owner)' * chat.private}" for chat in known)
        raise ToolError(f"Nothing was sent. You can write only to these: {listed}.", Label.OWNER)

    async def send(self, key: str, chat: Address, text: str, files: Sequence[tuple[str, FileKind, bytes]]) -> str:
        app, outbox, key = self._app, self._app.store.outbox, f"{self._session.journal.digest[:12]}-{key}"
        letters = {key: Letter(kind="reply", text=app.config.secrets.mask(text))} if text.strip() else {}
        for at, (name, kind, data) in enumerate(files):
            copy = f"{key}-{at}"
            letters[copy] = Letter(kind="reply", file=Attachment(kind=kind, name=name, handle=copy))
            if not outbox.has(copy):  # a copy, so that what is sent is what was there when the gate allowed it
                await asyncio.to_thread(replace_file, app.home.outbox / copy, data, 0o600)
        with app.store.transaction():
            for name, letter in letters.items():
                outbox.post(self._agent, chat, letter, name)
        if not app.resident:
            return f"Queued for {chat}, and not sent yet: that needs `yabby gateway` to be running."
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(WAIT_SECONDS):
                    while not all(outbox.outcome(name)[0] for name in letters):
                        await asyncio.sleep(0.05)
        except asyncio.CancelledError:
            if not app.is_closing:  # a stop, so what has not gone yet must not
                outbox.withdraw(*letters)
            raise
        outcomes = {each.file.name if each.file else "the text": outbox.outcome(x) for x, each in letters.items()}
        if failures := [f"{what}: {failure}" for what, (_, failure) in outcomes.items() if failure]:
            raise ToolError(f"Not sent: {'; '.join(failures)}")
        if all(settled for settled, _ in outcomes.values()):
            return f"Sent to {chat}."
        return f"Queued for {chat}, which does not take it just now. It will be tried again: do not send it twice."
