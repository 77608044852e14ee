"""Sign in with ChatGPT, by which OpenAI lets an open-source program use the owner's plan in place of an API key."""

import json
import uuid
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import httpx2
from pydantic import TypeAdapter
from pydantic_ai.exceptions import ModelAPIError, UserError
from pydantic_ai.providers.openai_chatgpt import OpenAIChatGPTCredentials, OpenAIChatGPTOAuthFlow, OpenAIChatGPTProvider

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.models.providers import Provider
from yabby.net.redirect_listener import ShowLink, listening
from yabby.workspace.disk import replace_file

_PORT = 1455
_CREDENTIALS = TypeAdapter(OpenAIChatGPTCredentials)


class _CredentialFile:
    """The library reads this before each refresh and writes it after, since a refresh token works only once."""

    def __init__(self, path: Path) -> None:
        self._path = path

    async def load(self) -> OpenAIChatGPTCredentials:
        return _CREDENTIALS.validate_json(self._path.read_bytes())

    async def save(self, credentials: OpenAIChatGPTCredentials) -> None:
        _write(self._path, asdict(credentials))


def signed_in_provider(provider: Provider, http: httpx2.AsyncClient) -> OpenAIChatGPTProvider:
    assert provider.sign_in_file
    source = _CredentialFile(provider.sign_in_file)
    return OpenAIChatGPTProvider(credential_source=source, base_url=provider.base_url, http_client=http)


async def sign_in(file: Path, show: ShowLink, last_page: str) -> None:
    """Sign in, and keep the tokens in `file`. Raises `YabbyError`."""
    # OpenAI registers a client at an account's first sign-in, and wants that used again, also after a refusal.
    registration_file, registration = file.with_suffix(".client.json"), {"host_id": uuid.uuid4().urn}
    with suppress(OSError, ValueError):
        registration |= json.loads(registration_file.read_bytes())
    async with listening(last_page, _PORT) as listener:
        flow = OpenAIChatGPTOAuthFlow(
            app_name="yabby",
            host_id=registration["host_id"],
            client_id=registration.get("client_id"),
            redirect_uri=f"{listener.origin}/auth/callback",
        )
        listener.state = flow.state
        show(flow.authorization_url(extra_params={"prompt": "consent"} if flow.client_id else None), listener)
        fields = await listener.fields()
    not_allowed = YabbyError(Notice("Nothing was saved: the use of your ChatGPT plan was not allowed."))
    if "code" not in fields:
        raise not_allowed
    try:
        credentials = await flow.exchange_code(fields["code"], client_id=fields.get("client_id"))
    except (ModelAPIError, UserError, httpx2.HTTPError, ValueError) as error:
        raise YabbyError(Notice("The sign-in failed: {why}", why=one_line(str(error), 300))) from None
    finally:
        _write(registration_file, {"host_id": registration["host_id"], "client_id": flow.client_id})
    if not credentials.plan_usage_granted:
        raise not_allowed
    await _CredentialFile(file).save(credentials)


def _write(path: Path, value: object) -> None:
    path.parent.mkdir(0o700, exist_ok=True)
    replace_file(path, json.dumps(value).encode(), 0o600)
