"""Asks LINE to test whether its webhooks reach the gateway, since nothing else would show that they do not."""

import math
import time
from contextlib import suppress

from yabby.channels.line.api import LineApi, NotFoundError, ThrottledError
from yabby.core.notices import Notice


class WebhookCheck:
    def __init__(self, api: LineApi) -> None:
        self._api, self._tested_at = api, -math.inf
        self.fault: str | None = None

    async def test(self, max_age: float) -> str | None:
        """Return what is wrong, if anything. The last result is kept while it is fresh or LINE refuses to test."""
        if time.monotonic() - self._tested_at >= max_age:
            with suppress(ThrottledError):
                self.fault = await self._find_fault()
            self._tested_at = time.monotonic()
        return self.fault

    async def _find_fault(self) -> str | None:
        result, api = self._api.result, self._api.messaging
        try:
            if not (hook := await result(api.get_webhook_endpoint())):
                return None
            if not hook.active:
                return Notice("It hears nothing, since Use webhook is off in the LINE Developers Console.")
            test = await result(api.test_webhook_endpoint(test_webhook_endpoint_request={}))
        except NotFoundError as error:
            is_unset = "endpoint not found" in str(error)
            return (
                Notice("It hears nothing, since no webhook URL is set in the LINE Developers Console.")
                if is_unset
                else None
            )
        if test and test.status_code == 401:
            return Notice("It refuses LINE's webhooks, since `secret` is not this channel's secret.")
        if test and test.success is False:
            return Notice(
                "LINE cannot reach {endpoint}: {reason}, {why}",
                endpoint=hook.endpoint,
                reason=test.reason,
                why=test.detail,
            )
        return None
