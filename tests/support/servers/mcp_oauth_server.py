"""An MCP server behind OAuth, with its authorization server. It enforces PKCE, the resource, and rotating tokens."""

import json
import urllib.request
from base64 import urlsafe_b64encode
from hashlib import sha256
from secrets import token_hex
from urllib.parse import parse_qsl, urlencode, urlsplit

from support.servers.loopback_server import LoopbackServer, RawResponse

TOOLS = [
    {"name": "list_notes", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "add_note", "inputSchema": {"type": "object"}},
]


def as_json(value, status=200):
    return RawResponse(json.dumps(value).encode(), status, {"Content-Type": "application/json"})


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def http_error_302(self, request, response, code, message, headers):
        return response


def last_page_of(link):
    """Sign in as a browser on another computer would, and return the address that then fails to load."""
    return urllib.request.build_opener(_NoRedirect).open(link).headers["Location"]


class NotesBehindOAuth(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.mcp_url, self.calls, self.revoked = f"{self.url}/mcp", [], []
        self.registers, self.consents = True, True
        self.access, self.refresh, self._codes = {}, {}, {}
        """The scopes of each valid token."""

    def answer(self, path, headers, body):
        parts = urlsplit(path)
        if parts.path == "/mcp":
            return self._mcp(headers, body)
        if parts.path.startswith("/.well-known/oauth-protected-resource"):
            return as_json({"resource": self.mcp_url, "authorization_servers": [self.url]})
        if parts.path == "/.well-known/oauth-authorization-server":
            names = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
            names |= {"registration": "register"} if self.registers else {}
            about = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            return as_json(
                {"issuer": self.url, **about, **{f"{x}_endpoint": f"{self.url}/{y}" for x, y in names.items()}}
            )
        if parts.path == "/register":
            return as_json(json.loads(body) | {"client_id": "registered", "token_endpoint_auth_method": "none"}, 201)
        if parts.path == "/authorize":
            self._codes[code := token_hex(16)] = asked = dict(parse_qsl(parts.query))
            outcome = {"code": code} if self.consents else {"error": "access_denied"}
            return RawResponse(
                b"", 302, {"Location": f"{asked['redirect_uri']}?{urlencode(outcome | {'state': asked['state']})}"}
            )
        if parts.path == "/revoke":
            self.revoked.append(dict(parse_qsl(body.decode()))["token"])
            return RawResponse(b"")
        return self._token(dict(parse_qsl(body.decode()))) if parts.path == "/token" else RawResponse(b"", 404)

    def _token(self, form):
        scope = self.refresh.pop(form.get("refresh_token"), None)
        if asked := self._codes.pop(form.get("code"), None):
            proof = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
            scope = asked["scope"] if (proof, form["resource"]) == (asked["code_challenge"], self.mcp_url) else None
        if not scope:
            return as_json({"error": "invalid_grant"}, 400)
        self.access[access := token_hex(16)] = self.refresh[refresh := token_hex(16)] = scope
        return as_json({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "scope": scope})

    def _mcp(self, headers, body):
        if not (scope := self.access.get(headers.get("Authorization", "").removeprefix("Bearer "))):
            return RawResponse(b"", 401, {"WWW-Authenticate": 'Bearer scope="read"'})
        if "id" not in (asked := json.loads(body or "{}")):
            return RawResponse(b"", 202 if body else 405)
        if asked["method"] == "initialize":
            about = {"name": "notes", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        elif asked["method"] == "tools/list":
            result = {"tools": TOOLS}
        elif asked["method"] != "tools/call":
            return as_json(
                {"jsonrpc": "2.0", "id": asked["id"], "error": {"code": -32601, "message": "No such method"}}
            )
        elif asked["params"]["name"] == "add_note" and "write" not in scope:
            return RawResponse(b"", 403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="read write"'})
        else:
            self.calls.append(asked["params"]["name"])
            result = {"content": [{"type": "text", "text": "Buy oats."}]}
        return as_json({"jsonrpc": "2.0", "id": asked["id"], "result": result})
