"""`McpOAuth`: the owner's sign-in to one MCP server. The SDK does discovery, registration and refresh."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.tool import ToolError
from yabby.features.mcp.address import McpAddress
from yabby.net.http_clients import download_client, is_local
from yabby.net.redirect_listener import SIGN_IN_MINUTES, ShowLink, listening

if TYPE_CHECKING:
    import httpx2
    from mcp.client.oauth import Challenge, OAuthSteps, UserAuth

PORT = 18801
"""Where the browser comes back to. It is fixed, since a client that the owner registers must name it."""
REDIRECT_PATH = "/oauth/{issuer_hash}/callback"

_USER = _SESSION = "owner"


class SignInNeeded(ToolError):
    """The server wants the owner to sign in, or to allow more than they have. It has not run the request."""

    def __init__(self, name: str) -> None:
        super().__init__(Notice("The MCP server {name} needs you to sign in: say /signin {name}", name=name))


def _steps() -> "OAuthSteps":
    from mcp.client.oauth import Discovery, OAuthError, OAuthSteps, StepContext

    class Steps(OAuthSteps):
        async def discover(self, context: StepContext, /) -> Discovery:
            """Also accept a mismatched issuer if all is on one origin, as with servers on the MCP protocol of 2025."""
            try:
                return await super().discover(context)
            except OAuthError as error:
                if error.reason != "issuer_mismatch":
                    raise
                lenient = replace(context.settings, skip_issuer_metadata_validation=True)
                found = await super().discover(replace(context, settings=lenient))
                server = found.authorization_server
                addresses = (context.server_url, server.issuer, server.token_endpoint, server.authorization_endpoint)
                if len({urlsplit(each or "")[:2] for each in addresses}) > 1:  # then it could be passing for another
                    raise
                return found

    return Steps()


class McpOAuth:
    def __init__(self, address: McpAddress, folder: Path) -> None:
        self._address, self._folder = address, folder
        self.challenge: Challenge | None = None
        """The server's last refusal, which says what to ask the owner for."""

    def auth(self) -> "UserAuth":
        """Return what adds the owner's token to each request. Without one, a refusal raises the SDK's error."""
        from mcp.client.oauth import FileOAuthStore, OAuthApp, RegisteredClient, ServerSettings

        given, url = self._address.oauth_client, self._address.url
        is_a_document = given.client_id.startswith("https://") and not given.issuer
        client = None
        if given.client_id and not is_a_document:
            client = RegisteredClient(
                issuer=given.issuer, client_id=given.client_id, client_secret=given.secret or None
            )
        settings = ServerSettings(
            client=client,
            allow_fixed_redirect_uri=is_a_document,
            allow_insecure_http=is_local(urlsplit(url).hostname or ""),
        )
        app = OAuthApp(
            "yabby",
            store=FileOAuthStore(self._folder, encryption_key=None),
            client_metadata_url=given.client_id if is_a_document else None,
            server_settings={url: settings},
            steps=_steps(),
            http_client_factory=self._http_client,
        )
        return app.auth(url, user_id=_USER, account=self._address.name)

    def _http_client(self) -> "httpx2.AsyncClient":
        import httpx2

        async def refuse_private_hosts(request: httpx2.Request) -> None:  # the server chooses these addresses
            if is_local(request.url.host) and not is_local(urlsplit(self._address.url).hostname or ""):
                raise httpx2.ConnectError(f"{request.url.host} is on a private network")

        return download_client(event_hooks={"request": [refuse_private_hosts]})

    async def sign_in(self, show: ShowLink, last_page: str) -> Notice:
        """Raises `YabbyError`."""
        from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

        auth, name = self.auth(), self._address.name
        try:
            async with listening(last_page, PORT) as listener:
                redirect = listener.origin + REDIRECT_PATH
                request = await auth.start_authorization(self.challenge, session_id=_SESSION, redirect_uri=redirect)
                listener.state = request.state
                show(request.url, listener)
                address = await listener.address()
            await auth.finish_authorization(address, session_id=_SESSION)
        except TimeoutError:
            raise YabbyError(
                Notice("Nobody signed in to {name} within {n} minutes.", name=name, n=SIGN_IN_MINUTES)
            ) from None
        except PreRegistrationRequiredError as error:
            template = (
                "{name} wants a key, or a client that you register yourself. Give the key in mcp.{name}.headers. Or "
                "register a client at {issuer} with the redirect address {redirect} and set mcp.{name}.oauth_issuer, "
                "oauth_client_id and oauth_client_secret."
            )
            raise YabbyError(Notice(template, name=name, issuer=error.issuer, redirect=error.redirect_uri)) from None
        except OAuthError as error:
            template = (
                "The sign-in to {name} failed: {why}. If it takes a key instead, give that in mcp.{name}.headers."
            )
            raise YabbyError(Notice(template, name=name, why=one_line(str(error), 300).rstrip("."))) from None
        return Notice("You are signed in to {name}.", name=name)

    async def sign_out(self) -> None:
        """Delete the tokens, and have them revoked if the server can be reached."""
        if self._address.may_sign_in and self._folder.exists():
            await self.auth().delete_tokens()
