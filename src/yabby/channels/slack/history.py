"""Fetches the Slack messages that arrived while no socket was open. Slack stops redelivering them within minutes."""

import logging
from collections.abc import AsyncIterator
from functools import partial

from yabby.channels import ChannelError, Rejected, RetryLater
from yabby.channels.catch_up import with_retries
from yabby.channels.common import Json
from yabby.channels.slack.api import Method, SlackApi

PAGE_SIZE = 200

log = logging.getLogger(__name__)


async def missed(api: SlackApi, chat: str, since: float) -> tuple[list[Json], ChannelError | None]:
    """Return the events, oldest first, and the fault that has cut them short, if any."""
    found, fault = [], None
    try:
        channel = await with_retries(api.channel_of, chat)
        async for message in _messages(api, channel, since):
            if float(message["ts"]) > since:
                found.append({**message, "channel": channel})
            if float(edited := message.get("edited", {}).get("ts", 0)) > since:
                found.append({"subtype": "message_changed", "channel": channel, "message": message, "ts": edited})
    except (Rejected, RetryLater) as error:
        fault = error
    return sorted(found, key=lambda each: float(each["ts"])), fault


async def _messages(api: SlackApi, channel: str, since: float) -> AsyncIterator[Json]:
    """Yield messages and replies. The history omits replies, so one more page is read for new replies and edits."""
    older, threads = 0, []
    async for message in _paged(api, partial(api.web.conversations_history, channel=channel)):
        yield message
        if float(message.get("latest_reply") or 0) > since:
            threads.append(message["ts"])
        older += float(message["ts"]) <= since
        if older == PAGE_SIZE:
            break
    for thread in threads:
        replies = partial(api.web.conversations_replies, channel=channel, ts=thread, oldest=f"{since:.6f}")
        try:
            async for reply in _paged(api, replies):
                yield reply
        except Rejected as fault:  # by one page of Slack's manual, a bot may not read a channel's threads
            log.warning("What was said in the Slack thread %s:%s meanwhile cannot be read. %s", channel, thread, fault)


async def _paged(api: SlackApi, method: Method) -> AsyncIterator[Json]:
    cursor = None
    while True:
        page = await with_retries(api.call, method, cursor=cursor, limit=PAGE_SIZE)
        for message in page["messages"] or ():
            yield message
        if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
            return
