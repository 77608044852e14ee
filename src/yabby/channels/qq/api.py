"""Calls QQ's HTTP API, with the SDK's request types.

The SDK's client is not used: it fetches its token outside the transport that it is given, and drops QQ's error codes.
Nor is its uploader, which retries by itself and logs the signed addresses.
"""

import asyncio
from hashlib import md5, sha1

import httpx2
from qqbot_agent_sdk import constants, dto

from yabby.channels import Credentials, File, MarkupRefused, Rejected
from yabby.channels.common import Json, nothing_sent
from yabby.channels.faults import Faults
from yabby.channels.http import FILE_TIMEOUT, AccessToken, ServiceHttp, json_of
from yabby.core.notices import Notice

_STALE_TOKEN, _ADDRESS_NOT_LISTED, _PART_NOT_READY = 11244, 11298, 40093001
_UNDER_REVIEW = (304023, 304024)  # QQ has taken the message, and shows it after a review
_RATE_LIMITED = (100001, 100017, 40023001)  # they come with HTTP 400, or 200 for a token
_LINK_REFUSED = (304003, 40034028, 40054010)
_MARKDOWN_REFUSED = (304036, 304041, 40034127)  # some come with HTTP 500
_MEDIA_TYPES = {"photo": constants.MEDIA_TYPE_IMAGE, "video": constants.MEDIA_TYPE_VIDEO}
_HEAD_BYTES = 10_002_432  # QQ wants a separate hash of this much of a file
_PART_POLLS = 30
_SEND_PAUSE = 5  # seconds; a reply cannot wait as long as a connection can


def code_of(response: httpx2.Response) -> int:
    """Return QQ's error code, or 0."""
    answer = json_of(response)
    return code if isinstance(code := answer.get("code") or answer.get("err_code"), int) else 0


def is_temporary(response: httpx2.Response) -> bool:
    """Whether a refusal is about something other than the message, so that the same one will be tried again."""
    code, is_busy = code_of(response), response.is_server_error or response.status_code == 429
    is_locked_out = code == _ADDRESS_NOT_LISTED or _is_token_refused(response)
    return code in _RATE_LIMITED or is_locked_out or (is_busy and code not in _MARKDOWN_REFUSED)


def reason_of(response: httpx2.Response) -> str:
    code = code_of(response)
    return f"{json_of(response).get('message', '')} ({code})" if code else f"HTTP {response.status_code}"


class QQApi:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials, base = credentials, (credentials.api_base or "").rstrip("/")
        self.base = base or constants.API_BASE
        self._token_url = f"{base}/app/getAppAccessToken" if base else constants.TOKEN_URL
        self.token = AccessToken(self._log_in)
        self.faults = Faults("QQ", lambda: (credentials.secret, self.token.latest))
        self.http = ServiceHttp(self.faults)

    async def request(self, method: str, path: str, body: Json | None = None) -> httpx2.Response:
        """Return the response, even if it is a refusal."""

        async def call(token: str) -> httpx2.Response:
            headers = {"Authorization": f"QQBot {token}"}
            return await self.http.request(method, self.base + path, json=body, headers=headers)

        return await self.token.use(call, _is_token_refused)

    async def get(self, path: str) -> Json:
        with nothing_sent():
            return self.result(await self.request("GET", path))

    def result(self, response: httpx2.Response, has_markup: bool = False) -> Json:
        """Return the response's JSON, or raise. `has_markup` says whether a plainer form may still be taken."""
        code, why = code_of(response), reason_of(response)
        if code in _UNDER_REVIEW or (response.is_success and not code and _is_json(response)):
            return json_of(response)
        if code == _ADDRESS_NOT_LISTED:
            advice = Notice("Add this computer's public IP address to the bot's IP allowlist at https://q.qq.com.")
            raise self.faults.bad_credentials(why, advice)
        if _is_token_refused(response):
            raise self._bad_credentials(why)
        if code in _LINK_REFUSED:
            raise Rejected(self.faults.refusal(why, Notice("This bot may not send that link.")))
        if code not in _MARKDOWN_REFUSED:
            self._raise_if_no_verdict(response)
        raise (MarkupRefused if has_markup else Rejected)(self.faults.refusal(why))

    async def upload(self, chat_path: str, file: File) -> dto.MediaInfo:
        """Upload a file for one chat. A recording goes as a file, since QQ does not play Opus."""

        async def post(step: str, body: Json) -> Json:
            for _ in range(_PART_POLLS):
                if code_of(response := await self.request("POST", f"{chat_path}/{step}", body)) != _PART_NOT_READY:
                    break
                await asyncio.sleep(1)
            return self.result(response, has_markup=file.kind in _MEDIA_TYPES)

        with nothing_sent():
            data, description = await asyncio.to_thread(_read, file)
            try:
                plan = dto.parse_upload_prepare(await post("upload_prepare", description.to_dict()))
            except ValueError:  # its message has the signed addresses
                raise Rejected(self.faults.refusal(Notice("it gave no address for the upload"))) from None
            first = min(each.index for each in plan.parts)  # 0 or 1
            for part in plan.parts:
                start = (part.index - first) * plan.block_size
                piece = data[start : start + (part.block_size or plan.block_size)]
                stored = await self.http.request("PUT", part.presigned_url, content=piece, timeout=FILE_TIMEOUT)
                if not stored.is_success or b"<html" in stored.content.lower():  # a success has no JSON
                    self.result(stored)
                done = dto.UploadPartFinishRequest(plan.upload_id, part.index, len(piece), _md5(piece))
                await post("upload_part_finish", done.to_dict())
            whole = await post("files", dto.CompleteUploadRequest(plan.upload_id).to_dict())
        return dto.MediaInfo(dto.parse_complete_upload(whole).token)

    async def _log_in(self) -> tuple[str, float]:
        login = {"appId": self._credentials.app_id, "clientSecret": self._credentials.secret}
        response = await self.http.request("POST", self._token_url, json=login)
        if not (token := json_of(response).get("access_token")):  # a refusal comes with HTTP 200
            self._raise_if_no_verdict(response)
            raise self._bad_credentials(reason_of(response))
        return token, float(json_of(response).get("expires_in", 7200))

    def _raise_if_no_verdict(self, response: httpx2.Response) -> None:
        """Raise for a rate limit, a server's error, or an answer without a code, such as a proxy's page."""
        if (code := code_of(response)) in _RATE_LIMITED:
            raise self.faults.wait(_SEND_PAUSE if "/v2/" in response.url.path else constants.RATE_LIMIT_DELAY)
        self.http.raise_if_busy(response)
        if not code and response.is_success:
            raise self.faults.no_clear_answer(Notice("the answer cannot be read"))
        if not code:
            raise self.faults.unreachable(f"HTTP {response.status_code}")

    def _bad_credentials(self, why: str) -> Exception:
        return self.faults.bad_credentials(why, Notice("Check the AppID and AppSecret at https://q.qq.com."))


def _is_json(response: httpx2.Response) -> bool:
    return bool(json_of(response)) or response.content.strip() == b"{}"


def _is_token_refused(response: httpx2.Response) -> bool:
    return response.status_code == httpx2.codes.UNAUTHORIZED or code_of(response) == _STALE_TOKEN


def _read(file: File) -> tuple[bytes, dto.UploadPrepareRequest]:
    data, media_type = file.path.read_bytes(), _MEDIA_TYPES.get(file.kind, constants.MEDIA_TYPE_FILE)
    hashes = _md5(data), sha1(data, usedforsecurity=False).hexdigest(), _md5(data[:_HEAD_BYTES])
    return data, dto.UploadPrepareRequest(media_type, len(data), file.name, *hashes)


def _md5(data: bytes) -> str:
    return md5(data, usedforsecurity=False).hexdigest()
