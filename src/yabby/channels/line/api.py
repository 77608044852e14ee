"""Calls LINE's Messaging API, and translates its errors."""

import asyncio
import json
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

import aiohttp
from linebot.v3.messaging import ApiException, AsyncApiClient, AsyncMessagingApi, AsyncMessagingApiBlob, Configuration

from yabby.channels import ChannelError, OutcomeUnknown, QuotaSpent, Rejected, RetryLater
from yabby.net.http_clients import proxy_for

_QUOTA = (
    "This month's quota of LINE push messages is spent. What is waiting goes out, free, with the answer to your next "
    "message. For reminders to arrive on time, change the plan in LINE Official Account Manager."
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
    def __init__(self, token: str, base: str | None) -> None:
        self._token, self._base = token, base and base.rstrip("/")
        self._client: AsyncApiClient = None

    @property
    def messaging(self) -> AsyncMessagingApi:
        return AsyncMessagingApi(self._opened())

    @property
    def files(self) -> AsyncMessagingApiBlob:
        return AsyncMessagingApiBlob(self._opened())

    def _opened(self) -> AsyncApiClient:
        if not self._client:
            settings = Configuration(host=self._base, access_token=self._token)
            settings.proxy = proxy_for(self._base or "https://api.line.me")
            self._client = AsyncApiClient(settings)
            self._client.rest_client.pool_manager._trust_env = False  # the SDK has no setting to leave the proxy to us
        return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def result(self, call: Awaitable[Any], timeout: float = 20) -> Any:
        """Await a call. Returns None if LINE accepted it, but its answer lacks something that the library expects."""
        try:
            async with asyncio.timeout(timeout):
                return await call
        except ApiException as error:
            raise _channel_error(error) from None
        except aiohttp.ClientConnectorError as error:
            raise RetryLater(f"{self._base or 'LINE'} cannot be reached: {error.strerror}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise OutcomeUnknown(f"LINE gave no clear answer: {str(error)[:200] or 'it took too long'}") from None
        except UnicodeError:  # the library decodes an error's page before it raises
            raise OutcomeUnknown("LINE's answer cannot be read.") from None
        except ValueError:
            return None


def _channel_error(error: ApiException) -> ChannelError:
    detail = f"{error.status} {error.reason}"
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        body = json.loads(error.body)
        detail = " ".join([body["message"], *(each["message"] for each in body.get("details", ()))])[:300]
    match error.status:
        case 400 if "reply token" in detail.lower():
            return ReplyTokenError(detail)
        case 401:
            return RetryLater("LINE refuses the channel access token. Issue a new one in the LINE Developers Console.")
        case 404 | 501:
            return NotFoundError(f"LINE says: {detail}")
        case 409:
            return AlreadySentError(detail)
        case 429 if "monthly limit" in detail.lower():
            return QuotaSpent(_QUOTA)
        case 429:
            return ThrottledError("LINE asks to slow down.")
        case int(status) if status < 500:
            return Rejected(f"LINE refuses it: {detail}")
    return OutcomeUnknown(f"LINE gave no clear answer: {detail}")
