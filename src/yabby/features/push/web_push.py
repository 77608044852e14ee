"""Sends one encrypted message to a browser's push service. Import it only when needed: pywebpush loads slowly."""

import base64
import json
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

import pywebpush
import requests
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from py_vapid import Vapid

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.push.errors import PushError
from yabby.net.http_clients import proxy_for
from yabby.shared.push_subscriptions import Subscription

KEPT_SECONDS = 7 * 86_400
"""How long the push service is asked to keep a message for a device that is off."""
TIMEOUT_SECONDS = 15

_CONTACT = "mailto:owner@example.com"  # VAPID demands one, and the owner's real address is not the service's business


def public_key(private_key: bytes) -> str:
    """Return the key that a browser subscribes with."""
    point = _vapid(private_key).public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return base64.urlsafe_b64encode(point).decode().rstrip("=")


def check(subscription: Subscription) -> None:
    """Raise `UsageError` unless a message can be encrypted for the subscription, and sent to it with TLS."""
    if not re.fullmatch(
        r"(?:https://[\w.-]+|http://(?:127\.0\.0\.1|localhost))(?::\d{1,5})?/\S*", subscription.endpoint
    ):
        raise UsageError(Notice("A push service's address must start with https://."))
    try:
        pywebpush.WebPusher(_info(subscription)).encode(b"test")
    except Exception:  # the library lets the errors of base64 and of its ciphers through
        raise UsageError(Notice("The browser's keys for notifications cannot be used.")) from None


def send(subscription: Subscription, private_key: bytes, payload: Mapping[str, object]) -> None:
    """Send the payload as JSON. This blocks, and raises `PushError`."""
    service = urlsplit(subscription.endpoint).hostname
    with requests.Session() as session:
        session.trust_env, session.max_redirects = False, 0
        session.proxies = {"all": proxy} if (proxy := proxy_for(subscription.endpoint)) else {}
        try:
            pywebpush.webpush(
                _info(subscription),
                json.dumps(payload, ensure_ascii=False),
                _vapid(private_key),
                {"sub": _CONTACT},
                timeout=TIMEOUT_SECONDS,
                ttl=KEPT_SECONDS,
                headers={"Urgency": "high"},
                requests_session=session,
            )
        except pywebpush.WebPushException as error:
            why = Notice("{service} refused it (error {status}).", service=service, status=error.status_code)
            wait = error.retry_after or ""
            raise PushError(why, error.status_code, int(wait) if wait.isdecimal() else 0) from None
        except requests.RequestException:  # its text has the endpoint, which is a secret
            raise PushError(Notice("{service} cannot be reached.", service=service)) from None


def _vapid(private_key: bytes) -> Vapid:
    return Vapid.from_raw(base64.urlsafe_b64encode(private_key))


def _info(subscription: Subscription) -> dict[str, object]:
    return {"endpoint": subscription.endpoint, "keys": dict(subscription.keys)}
