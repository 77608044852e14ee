"""The routes by which a browser turns Web Push on and off, and says that the owner is using it."""

import asyncio
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any

from pydantic import Field

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.push.sender import PushSender
from yabby.shared.push_subscriptions import PushSubscriptions, Subscription
from yabby.ui.web.feed import Feed
from yabby.ui.web.view import View, post

_WEB_PUSH = "yabby.features.push.web_push"


@dataclass
class _Keys:
    p256dh: Annotated[str, Field(max_length=200)]
    auth: Annotated[str, Field(max_length=200)]


@dataclass
class _NewSubscription:
    """What a browser's `PushSubscription.toJSON` gives."""

    endpoint: Annotated[str, Field(max_length=4_000)]
    keys: _Keys


@dataclass
class _Presence:
    tab: str


async def _key(view: View, subscriptions: PushSubscriptions) -> dict[str, Any]:
    web_push = await asyncio.to_thread(import_module, _WEB_PUSH)
    return {"key": web_push.public_key(subscriptions.private_key())}


async def _subscribe(view: View, sender: PushSender) -> None:
    given = await view.body(_NewSubscription)
    if not view.login:
        raise UsageError(Notice("You are not logged in. Run `yabby open`."))
    subscription = Subscription(login=view.login, endpoint=given.endpoint, keys=vars(given.keys))
    (await asyncio.to_thread(import_module, _WEB_PUSH)).check(subscription)
    sender.subscribe(subscription)


async def _unsubscribe(view: View, subscriptions: PushSubscriptions) -> None:
    subscriptions.remove(lambda each: each.login == view.login)


async def _test(view: View, subscriptions: PushSubscriptions, sender: PushSender) -> str:
    if not (subscription := subscriptions.of_login(view.login)):
        raise UsageError(Notice("Notifications are not turned on in this browser."))
    await sender.send_notice(subscription, Notice("Notifications reach this device."))
    return Notice("Sent. It should appear within seconds.")


async def _presence(view: View, feed: Feed, sender: PushSender) -> None:
    feed.note_input((await view.body(_Presence)).tab)
    sender.mark_seen()


ROUTES = [
    post("/push/key", _key),
    post("/push/subscribe", _subscribe),
    post("/push/unsubscribe", _unsubscribe),
    post("/push/test", _test),
    post("/presence", _presence),
]
