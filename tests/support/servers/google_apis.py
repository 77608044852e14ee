"""A fake of Google's device-code sign-in, and of resumable uploads to YouTube and Drive."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

from support.servers.loopback_server import LoopbackServer, RawResponse, RefusedError, need

CLIENT, SECRET, REFRESH = "example-client.apps.example", "example-client-secret", "1//example-refresh-token"
_SCOPES_BY_CODE = {f"https://www.googleapis.com/auth/{x}" for x in ("youtube", "youtube.readonly", "drive.file")}


def _json(value, status=200, **headers):
    return RawResponse(json.dumps(value).encode(), status, headers)


class FakeGoogle(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.address = self.url.removeprefix("http://")
        self.uploads, self.permissions, self.tokens = [], [], []
        self.polls = ["authorization_pending"]
        self.mishaps = []
        """A fault for each coming chunk: "cut" keeps half of it and fails, and "expire" expires the access token."""
        self.state, self.is_revoked = {"uploadStatus": "uploaded"}, False

    def answer(self, path, headers, body):
        address = urlsplit(path)
        try:
            if address.path in ("/device/code", "/token"):
                return self._oauth(address.path, dict(parse_qsl(body.decode())))
            if not self.tokens or headers.get("Authorization") != f"Bearer {self.tokens[-1]}":
                return _json({"error": {"code": 401, "message": "Invalid Credentials"}}, 401)
            return self._api(address.path, dict(parse_qsl(address.query)), headers, body)
        except RefusedError as refusal:
            return _json({"error": {"code": 400, "message": str(refusal)}}, 400)

    def _oauth(self, path, form):
        if form["client_id"] != CLIENT or (path == "/token" and form["client_secret"] != SECRET):
            return _json({"error": "invalid_client", "error_description": "The OAuth client was not found."}, 401)
        if path == "/device/code":
            need(set(form["scope"].split()) <= _SCOPES_BY_CODE, "invalid_scope")
            return _json(
                {"device_code": "d", "user_code": "ABC-DEF", "verification_url": "https://g.example/d", "interval": 0}
            )
        if form["grant_type"] == "urn:ietf:params:oauth:grant-type:device_code":
            return _json({"error": self.polls.pop(0)}, 428) if self.polls else _json({"refresh_token": REFRESH})
        if form["refresh_token"] != REFRESH or self.is_revoked:
            return _json({"error": "invalid_grant"}, 400)
        self.tokens.append(f"example-access-{len(self.tokens)}")
        return _json({"access_token": self.tokens[-1], "expires_in": 3599})

    def _api(self, path, query, headers, body):
        if "upload_id" in query:
            return self._chunk(self.uploads[int(query["upload_id"])], headers["Content-Range"], body)
        if path in ("/upload/youtube/v3/videos", "/upload/drive/v3/files"):
            about, size = json.loads(body), int(headers["X-Upload-Content-Length"])
            need(query["uploadType"] == "resumable", "Invalid uploadType.")
            need("drive" in path or set(about) <= set(query["part"].split(",")), "unexpectedPart")
            self.uploads.append({"about": about, "size": size, "data": b"", "type": headers["X-Upload-Content-Type"]})
            return RawResponse(b"", 200, {"Location": f"{self.url}{path}?upload_id={len(self.uploads) - 1}"})
        if path == "/youtube/v3/videos":
            return _json({"items": ([self._video()] if query["id"] == "-v1" else [])})
        if path == "/youtube/v3/channels":
            return _json({"items": [{"contentDetails": {"relatedPlaylists": {"uploads": "UU1"}}}]})
        if path == "/youtube/v3/playlistItems":
            facts = {"resourceId": {"videoId": "-v1"}, "publishedAt": "2027-03-01T09:00:00Z"}
            return _json({"items": [{"snippet": each["about"]["snippet"] | facts} for each in self.uploads]})
        need(path == "/drive/v3/files/f1/permissions", "Not Found")
        self.permissions.append(json.loads(body))
        return _json({"id": "p"})

    def _video(self):
        return {"id": "-v1", "status": self.uploads[-1]["about"]["status"] | self.state}

    def _chunk(self, upload, span, body):
        if start := re.fullmatch(rf"bytes (\d+)-(\d+)/{upload['size']}", span):
            need(int(start[1]) == len(upload["data"]) and int(start[2]) + 1 - int(start[1]) == len(body), "Bad range.")
            need(int(start[2]) + 1 == upload["size"] or not len(body) % 262_144, "Bad chunk size.")
            mishap = self.mishaps.pop(0) if self.mishaps else None
            upload["data"] += body[: len(body) // 2] if mishap == "cut" else body
            if mishap == "expire":
                self.tokens.append("expired")
            if mishap == "cut":
                return RawResponse(b"Service Unavailable", 503)
        if len(upload["data"]) < upload["size"]:
            return RawResponse(b"", 308, {"Range": f"bytes=0-{len(upload['data']) - 1}"} if upload["data"] else {})
        is_video = "snippet" in upload["about"]
        return _json(self._video() if is_video else {"id": "f1", "webViewLink": "https://drive.example/f1"})
