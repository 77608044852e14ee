"""What is sent other than as a turn's own reply: by the `message` tool, or by a job."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from secrets import token_hex
from typing import TYPE_CHECKING

from yabby.app import directory
from yabby.app.home import MAIN
from yabby.core.links import links_in
from yabby.core.messages import OWNER, Arrival, Attachment, FileKind, Letter
from yabby.core.silence import audible
from yabby.core.text import cut_middle, quote
from yabby.core.tool import ToolError
from yabby.core.values import Address, Label
from yabby.workspace.disk import replace_file

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.session import Session

WAIT_SECONDS = 60
MOST_NOTED_TOKENS = 1_000
MOST_KEPT_SHOWN = 30


def session_of(app: "App", chat: Address) -> tuple[str, str] | None:
    """The agent and key of the one that answers in a chat."""
    account = directory.accounts(app.config.settings).get(chat.channel)
    return (account.agent_for(chat), account.session_key(chat)) if account else None


def note(
    app: "App",
    agent: str,
    chat: Address,
    source: str,
    words: str,
    label: Label,
    key: str = "",
    found: Collection[str] = (),
) -> None:
    """Tell a chat's own session what was sent there, so that it understands the answer. With no chat, session `key`.

    The links in it that were `found` where it was written are found links there too.
    """
    agent, key = (own := session_of(app, chat)) or (agent, key)
    is_public = bool(own and not chat.private)
    head, left_out, tail = cut_middle(words, MOST_NOTED_TOKENS)
    when = f"{app.clock.now().astimezone(app.config.timezone):%a %H:%M}"
    text = (
        f"{'You' if is_public else source} sent this here at "
        f"{when}:\n{quote(f'{head} … {tail}' if left_out else head)}\n"
    )
    arrival = Arrival(text=text, label=label, chat=chat if own else None, public=is_public, wakes=False, report=True)
    arrival = arrival.model_copy(update={"links": tuple(sorted(links_in(words).intersection(found)))})
    app.store.inbox.add("report", token_hex(8), "", agent, key or MAIN, arrival)
    app.host.on_arrival(agent, key or MAIN)


def mark_shown(app: "App", agent: str, key: str) -> None:
    """The owner has that session's chat before them, so what waits for want of a chat app is no longer news."""
    kept = app.store.outbox.waiting(OWNER) if directory.owner_chat(app.config.settings, agent) == OWNER else []
    shown = [x.id for x in kept if (x.agent, x.letter.session) == (agent, key) and not x.letter.approval]
    if shown and not any(each.arrival.report for each in app.store.inbox.waiting(agent, key)):
        with app.store.transaction():
            for each in shown:
                app.store.outbox.settle(each)


def kept_for_the_owner(app: "App") -> list[str]:
    """With no chat to go to, the owner's letters go to the next terminal that speaks or listens."""
    kept = [x for x in app.store.outbox.waiting(OWNER) if directory.owner_chat(app.config.settings, x.agent) == OWNER]
    with app.store.transaction() if kept else nullcontext():
        for each in kept:
            app.store.outbox.settle(each.id)
    is_open = {None, *(each.id for each in app.approvals())} if any(x.letter.approval for x in kept) else {None}
    letters = [each.letter for each in kept if each.letter.approval in is_open]
    older = len(letters) - MOST_KEPT_SHOWN
    texts = [f"{'Meanwhile it said: ' * (each.kind == 'reply')}{each.text}" for each in letters[-MOST_KEPT_SHOWN:]]
    return [f"{older:,} earlier messages are left out. `yabby cron runs` has what jobs said."] * (older > 0) + texts


class SessionPost:
    def __init__(self, session: "Session") -> None:
        self._session, self._app, self._agent = session, session.app, session.journal.agent

    def find(self, to: str | None) -> Address:
        accounts = directory.accounts(self._app.config.settings)
        known = [chat for each in accounts.values() for chat in each.chats_of(self._agent)]
        here = self._session.standing.turn.chat
        if here and here.channel in accounts and accounts[here.channel].admits(here):
            known = list(dict.fromkeys([here, *known]))
        if chat := directory.chat_named(known, to or "owner"):
            return chat
        if not known:
            advice = "The web app shows a file whose path you link in your reply. The owner can run `yabby setup`."
            raise ToolError(f"Nothing was sent: no chat app is set up. {advice}", Label.OWNER)
        listed = ", ".join(f"{chat}{' (the owner)' * chat.private}" for chat in known)
        raise ToolError(f"Nothing was sent. You can write only to these: {listed}.", Label.OWNER)

    async def send(self, key: str, chat: Address, text: str, files: Sequence[tuple[str, FileKind, bytes]]) -> str:
        app, outbox, key = self._app, self._app.store.outbox, f"{self._session.journal.digest[:12]}-{key}"
        text, now = audible(app.config.secrets.mask(text)), self._session.standing
        letters = {key: Letter(kind="reply", text=text)} if text.strip() else {}
        for at, (name, kind, data) in enumerate(files):
            copy = f"{key}-{at}"
            letters[copy] = Letter(kind="reply", file=Attachment(kind=kind, name=name, handle=copy))
            if not outbox.has(copy):  # a copy, so that what is sent is what was there when the gate allowed it
                await asyncio.to_thread(replace_file, app.home.outbox / copy, data, 0o600)
        with app.store.transaction():
            if now.task and now.last_reply and not all(map(outbox.has, letters)):
                words = "\n".join([text, *(f"(the file {name})" for name, _, _ in files)]).strip()
                note(
                    app, self._agent, chat, f"Your job “{now.task.name}”", words, now.last_reply.label, found=now.links
                )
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
