"""Calls LINE's Messaging API, and translates its errors. It prefers free replies, since pushes have a quota."""

import asyncio
import json
from collections.abc import Awaitable
from contextlib import AsyncExitStack, suppress
from functools import cached_property
from typing import Any

from linebot.v3 import messaging as line

from yabby.channels import ChannelError, OutcomeUnknown, QuotaSpent, Rejected, RetryLater
from yabby.channels.aiohttp_sessions import open_session, transport_errors
from yabby.channels.common import Json, Recent
from yabby.channels.faults import Faults
from yabby.core.notices import Notice

TOKENS_KEPT = 5

_QUOTA = Notice(
    "This month's quota of LINE push messages is spent. What is waiting goes out, free, with the "
    "answer to your next message. For reminders to arrive on time, change the plan in LINE "
    "Official Account Manager."
)


class ReplyTokenError(Rejected):
    """The reply token is used or too old."""


class AlreadySentError(Rejected):
    """The retry key is one that LINE has accepted."""


class NotFoundError(Rejected):
    pass


class ThrottledError(RetryLater):
    pass


class LineApi:
    def __init__(self, token: str, base: str | None, resources: AsyncExitStack) -> None:
        self._token, self._base = token, base and base.rstrip("/")
        self._resources, self._faults = resources, Faults("LINE", lambda: [token])
        self._reply_tokens: Recent[list[str]] = Recent()
        self._maybe_pushed: dict[str, str] = {}

    @property
    def messaging(self) -> line.AsyncMessagingApi:
        return line.AsyncMessagingApi(self._client)

    @cached_property
    def _client(self) -> line.AsyncApiClient:
        client = line.AsyncApiClient(line.Configuration(host=self._base, access_token=self._token))
        # The SDK takes no connector, so its session is replaced before it has opened anything.
        client.rest_client.pool_manager.detach()
        client.rest_client.pool_manager = open_session(self._resources)
        return client

    def keep_token(self, chat: str, token: str | None) -> None:
        if token and token not in (kept := self._reply_tokens.get(chat, [])):
            self._reply_tokens[chat] = [*kept, token][-TOKENS_KEPT:]

    async def send(self, chat: str, body: Json, key: str) -> Any:
        # A reply has no retry key, so what may have been pushed is pushed again.
        tokens = [] if self._maybe_pushed.pop(chat, None) == key else self._reply_tokens.get(chat, [])
        while tokens:
            token = tokens.pop()
            try:
                reply = line.ReplyMessageRequest.from_dict({**body, "replyToken": token})
                return await self.result(self.messaging.reply_message(reply))
            except ReplyTokenError:
                pass
            except (RetryLater, Rejected):
                tokens.append(token)
                raise
        try:
            push = line.PushMessageRequest.from_dict({**body, "to": chat})
            return await self.result(self.messaging.push_message(push, x_line_retry_key=key))
        except AlreadySentError:
            return None
        except OutcomeUnknown:
            self._maybe_pushed[chat] = key
            raise

    async def download(self, message_id: str) -> bytes:
        if data := await self.result(line.AsyncMessagingApiBlob(self._client).get_message_content(message_id), 300):
            return bytes(data)
        raise RetryLater(Notice("LINE is still preparing it. Please send it again in a minute."))

    async def result(self, call: Awaitable[Any], timeout: float = 20) -> Any:
        """Await a call. Returns None if LINE accepted it, but its answer lacks something that the library expects."""
        try:
            with transport_errors(self._faults):
                async with asyncio.timeout(timeout):
                    return await call
        except line.ApiException as error:
            raise _channel_error(error, self._faults) from None
        except UnicodeError:  # the library decodes an error's page before it raises
            raise OutcomeUnknown(Notice("LINE's answer cannot be read.")) from None
        except ValueError:
            return None


def _channel_error(error: line.ApiException, faults: Faults) -> ChannelError:
    detail = f"{error.status} {error.reason}"
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        body = json.loads(error.body)
        detail = faults.detail(" ".join([body["message"], *(each["message"] for each in body.get("details", ()))]))
    match error.status:
        case 400 if "reply token" in detail.lower():
            return ReplyTokenError(detail)
        case 401:
            return RetryLater(
                Notice("LINE refuses the channel access token. Issue a new one in the LINE Developers Console.")
            )
        case 404 | 501:
            return NotFoundError(faults.refusal(detail))
        case 409:
            return AlreadySentError(detail)
        case 429 if "monthly limit" in detail.lower():
            return QuotaSpent(_QUOTA)
        case 429:
            return ThrottledError(Notice("LINE asks to slow down."))
        case int(status) if status < 500:
            return Rejected(faults.refusal(detail))
    return faults.no_clear_answer(detail)
