"""A fake of Sign in with ChatGPT. Its rules are those that pydantic-ai's provider documents."""

import json
import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from secrets import token_hex
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2

from support.model_apis.openai_responses import OpenAIResponses
from support.servers.loopback_server import RawResponse, need

PLAN = "chatgpt.tokens.use.direct"


def _encoded(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


class ChatGpt(OpenAIResponses):
    def __init__(self, monkeypatch):
        """The library sends tokens only to OpenAI's addresses, so those are led here."""
        super().__init__("nobody has signed in")
        self.clients, self.allows_plan, self.refresh_token, self._asked = [], True, None, {}
        root = f"http://127.0.0.1:{self.port}"

        class ToTheFake(httpx2.AsyncHTTPTransport):
            async def handle_async_request(self, request):
                url, body = root + request.url.raw_path.decode(), await request.aread()
                return await super().handle_async_request(
                    httpx2.Request("POST", url, headers=request.headers, content=body)
                )

        monkeypatch.setattr("pydantic_ai.providers.openai_chatgpt._AUTHORIZE_URL", f"{root}/authorize")
        monkeypatch.setattr("pydantic_ai.providers.openai_chatgpt._TOKEN_URL", f"{root}/token")
        monkeypatch.setattr(
            "yabby.models.remote.client.service_client", lambda *_, **__: httpx2.AsyncClient(transport=ToTheFake())
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    def check(self, request):
        need(request["stream"] and request["store"] is False, "A plan needs stream, and no store.")
        need(not {"temperature", "max_output_tokens"} & request.keys(), "A plan takes no such setting.")
        need(all(each.get("role") != "system" for each in request["input"]), "A plan takes no system message.")

    def answer(self, path, headers, body):
        if path.startswith("/authorize"):
            self._asked = asked = dict(parse_qsl(urlsplit(path).query))
            self.clients.append(asked["client_id"])
            fields = {"code": "the-code", "state": asked["state"], "client_id": "issued"}
            return RawResponse(b"", 302, {"Location": f"{asked['redirect_uri']}?{urlencode(fields)}"})
        return self._tokens(dict(parse_qsl(body.decode()))) if path == "/token" else super().answer(path, headers, body)

    def _tokens(self, form):
        is_proved = _encoded(sha256(form.get("code_verifier", "").encode()).digest()) == self._asked["code_challenge"]
        if form["client_id"] != "issued" or not (is_proved or form.get("refresh_token", "") == self.refresh_token):
            return RawResponse(b'{"error": "invalid_grant"}', 400)
        self.key, self.refresh_token = token_hex(16), token_hex(16)
        claims = {"iss": "https://auth.openai.com", "aud": "issued", "sub": "sam", "exp": time.time() + 60}
        identity = f"e30.{_encoded(json.dumps(claims | {'nonce': self._asked['nonce']}).encode())}.e30"
        tokens = {"access_token": self.key, "refresh_token": self.refresh_token, "id_token": identity}
        return RawResponse(json.dumps(tokens | {"scope": f"openid {PLAN if self.allows_plan else ''}"}).encode())
