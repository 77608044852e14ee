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
_LINK_REFUSED = (304003, 40034028, 40054010)
_MARKDOWN_REFUSED = (304036, 304041, 40034127)  # some come with HTTP 500
_MEDIA_TYPES = {"photo": constants.MEDIA_TYPE_IMAGE, "video": constants.MEDIA_TYPE_VIDEO}
_HEAD_BYTES = 10_002_432  # QQ wants a separate hash of this much of a file
_PART_POLLS = 30


def code_of(response: httpx2.Response) -> int:
    """Return QQ's error code, or 0."""
    return code if isinstance(code := json_of(response).get("code"), int) else 0


def reason_of(response: httpx2.Response) -> str:
    code = code_of(response)
    return f"{json_of(response).get('message', '')} ({code})" if code else f"HTTP {response.status_code}"


class QQApi:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials, base = credentials, (credentials.api_base or "").rstrip("/")
        self._base = base or constants.API_BASE
        self._token_url = f"{base}/app/getAppAccessToken" if base else constants.TOKEN_URL
        self.token = AccessToken(self._log_in)
        self.faults = Faults("QQ", lambda: (credentials.secret, self.token.latest))
        self.http = ServiceHttp(self.faults)

    async def request(self, method: str, path: str, body: Json | None = None) -> httpx2.Response:
        """Return the response, even if it is a refusal."""

        async def call(token: str) -> httpx2.Response:
            headers = {"Authorization": f"QQBot {token}"}
            return await self.http.request(method, self._base + path, json=body, headers=headers)

        return await self.token.use(call, _is_token_refused)

    async def get(self, path: str) -> Json:
        with nothing_sent():
            return self.result(await self.request("GET", path))

    def result(self, response: httpx2.Response, has_markup: bool = False) -> Json:
        """Return the response's JSON, or raise. `has_markup` says whether a plainer form may still be taken."""
        code, why = code_of(response), reason_of(response)
        if code in _UNDER_REVIEW or (response.is_success and not code):
            return json_of(response)
        if code == _ADDRESS_NOT_LISTED:
            advice = Notice("Add this computer's public IP address to the bot's IP allowlist at https://q.qq.com.")
            raise self.faults.bad_credentials(why, advice)
        if _is_token_refused(response):
            raise self._bad_credentials(why)
        if code in _LINK_REFUSED:
            raise Rejected(self.faults.refusal(why, Notice("This bot may not send that link.")))
        if code not in _MARKDOWN_REFUSED:
            self.http.raise_if_busy(response)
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
            for part in plan.parts:
                start = (part.index - 1) * plan.block_size
                piece = data[start : start + (part.block_size or plan.block_size)]
                self.result(await self.http.request("PUT", part.presigned_url, content=piece, timeout=FILE_TIMEOUT))
                done = dto.UploadPartFinishRequest(plan.upload_id, part.index, len(piece), _md5(piece))
                await post("upload_part_finish", done.to_dict())
            whole = await post("files", dto.CompleteUploadRequest(plan.upload_id).to_dict())
        return dto.MediaInfo(dto.parse_complete_upload(whole).token)

    async def _log_in(self) -> tuple[str, float]:
        login = {"appId": self._credentials.app_id, "clientSecret": self._credentials.secret}
        self.http.raise_if_busy(response := await self.http.request("POST", self._token_url, json=login))
        if not (token := json_of(response).get("access_token")):  # a refusal comes with HTTP 200
            raise self._bad_credentials(reason_of(response))
        return token, float(json_of(response).get("expires_in", 7200))

    def _bad_credentials(self, why: str) -> Exception:
        return self.faults.bad_credentials(why, Notice("Check the AppID and AppSecret at https://q.qq.com."))


def _is_token_refused(response: httpx2.Response) -> bool:
    return response.status_code == httpx2.codes.UNAUTHORIZED or code_of(response) == _STALE_TOKEN


def _read(file: File) -> tuple[bytes, dto.UploadPrepareRequest]:
    data, media_type = file.path.read_bytes(), _MEDIA_TYPES.get(file.kind, constants.MEDIA_TYPE_FILE)
    hashes = _md5(data), sha1(data, usedforsecurity=False).hexdigest(), _md5(data[:_HEAD_BYTES])
    return data, dto.UploadPrepareRequest(media_type, len(data), file.name, *hashes)


def _md5(data: bytes) -> str:
    return md5(data, usedforsecurity=False).hexdigest()
