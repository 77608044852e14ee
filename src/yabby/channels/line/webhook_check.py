"""Whether LINE's webhooks reach the gateway. Nothing else would show that they do not."""

import math
import time
from contextlib import suppress

from yabby.channels.line.api import LineApi, NotFoundError, ThrottledError


class WebhookCheck:
    def __init__(self, api: LineApi) -> None:
        self._api, self._tested_at = api, -math.inf
        self.fault: str | None = None

    async def test(self, good_for: float) -> str | None:
        """The last verdict stands while it is new, or LINE will not test."""
        if time.monotonic() - self._tested_at >= good_for:
            with suppress(ThrottledError):
                self.fault = await self._fault()
            self._tested_at = time.monotonic()
        return self.fault

    async def _fault(self) -> str | None:
        answer, api = self._api.answer, self._api.messaging
        try:
            if not (hook := await answer(api.get_webhook_endpoint())):
                return None
            if not hook.active:
                return "It hears nothing, since Use webhook is off in the LINE Developers Console."
            test = await answer(api.test_webhook_endpoint(test_webhook_endpoint_request={}))
        except NotFoundError as error:
            is_unset = "endpoint not found" in str(error)
            return "It hears nothing, since no webhook URL is set in the LINE Developers Console." if is_unset else None
        if test and test.status_code == 401:
            return "It refuses LINE's webhooks, since `secret` is not this channel's secret."
        if test and test.success is False:
            return f"LINE cannot reach {hook.endpoint}: {test.reason}, {test.detail}"
        return None
