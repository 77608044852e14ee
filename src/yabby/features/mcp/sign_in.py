"""Shows the link for signing in to an MCP server in the chat, and defines the chat command /signin."""

import re
from contextlib import suppress
from dataclasses import dataclass

from yabby.config.owner_language import OwnerLanguage
from yabby.core.errors import UsageError, YabbyError
from yabby.core.messages import OWNER
from yabby.core.notices import Notice
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.mcp.classes import ClassProposals
from yabby.features.mcp.connections import McpConnection
from yabby.features.mcp.service import McpServers
from yabby.net.redirect_listener import LAST_PAGE, ShowLink
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn
from yabby.shared.notifier import Notifier
from yabby.shared.sign_ins import PendingSignIns
from yabby.store.journal import Journal

_PASTED = re.compile(r"(?:http://)?127\.0\.0\.1:\d+/oauth/[\w-]+/callback\?\S+")
_WAIT_FOR_IT = (
    "Not run: {name} needs the owner to sign in. yabby has shown them the link. End your turn with one short line, and "
    "make the call again when they say that they have."
)


@dataclass
class SignInLinks:
    _pending: PendingSignIns
    _notifier: Notifier
    _language: OwnerLanguage
    _proposals: ClassProposals
    _journal: Journal

    async def notice_with_link(self, connection: McpConnection) -> Notice:
        """Start a sign-in, and return the notice with its link, which the model never sees. Raises `YabbyError`."""
        name, agent, chat = connection.address.name, self._journal.agent, self._journal.state.turn.chat

        async def sign_in(show: ShowLink) -> Notice:
            outcome = await connection.oauth.sign_in(show, self._language.translate(LAST_PAGE))
            with suppress(ToolError):  # its tools can now be found; a fault shows at the first call
                await connection.listing(fresh=True)
            self._proposals.keep_for_later(self._journal, name)
            return outcome

        def tell(outcome: Notice) -> None:
            self._notifier.send(outcome, agent, chat if chat and chat.channel else OWNER)

        template = (
            "To use {name}, open this link and sign in:\n{url}\n"
            "If the browser is not on yabby's computer, its last page fails to load. Send that page's address here."
        )
        link = await self._pending.start(f"mcp {name} {connection.address.fingerprint}", sign_in, tell)
        return Notice(template, name=name, url=link)

    async def error_with_link(self, connection: McpConnection) -> ToolError:
        try:
            notice = await self.notice_with_link(connection)
        except YabbyError as error:
            return ToolError(f"Not run. {error}", notice=Notice.of(error))
        return ToolError(_WAIT_FOR_IT.format(name=connection.address.name), Label.OWNER, notice=notice)


async def _sign_in(turn: Turn, argument: str, servers: McpServers, links: SignInLinks, pending: PendingSignIns) -> None:
    """Sign in to an MCP server: /signin NAME. To finish from another computer, send the last page's address."""
    if "?" in argument:
        turn.tell(await pending.finish(argument))
        return
    remote = {x.name: x.connection for x in servers.configured(turn.journal.agent) if x.connection.address.may_sign_in}
    if not (connection := remote.get(argument.strip().lower())):
        raise UsageError(Notice("Say /signin with one of these: {names}", names=", ".join(remote) or Notice("none")))
    with suppress(ToolError):  # the refusal says what the server wants to be allowed
        await connection.listing(fresh=True)
    turn.tell(await links.notice_with_link(connection))


SIGN_IN_COMMAND = ChatCommand("signin", _sign_in, scans_files=False, survives_stop=True, bare_argument=_PASTED)
