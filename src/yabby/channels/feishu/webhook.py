"""Verifies and decrypts requests to Feishu's webhook, which anyone can call."""

import hashlib
import hmac
import json
import re
import time
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress

from lark_oapi.core.utils import AESCipher

LONGEST_CHALLENGE = 1_000
OLDEST_EVENT = 2 * 86_400  # seconds; longer than Feishu redelivers, and shorter than the inbox recognises duplicates

_MALFORMED = (ValueError, KeyError, TypeError, RecursionError)


def event_in(headers: Mapping[str, str], body: bytes, key: str) -> bytes | None:
    """Return the event, or None unless it is signed and encrypted with the key."""
    timestamp, nonce, signature = (
        headers.get(f"x-lark-{each}", "").encode() for each in ("request-timestamp", "request-nonce", "signature")
    )
    expected = hashlib.sha256(timestamp + nonce + key.encode() + body).hexdigest()
    if hmac.compare_digest(expected.encode(), signature):
        with suppress(*_MALFORMED):
            return _decrypted(body, key)
    return None


def is_stale(headers: Mapping[str, str], event: bytes) -> bool:
    """Whether the request or the event is too old. The signature survives moving the request's time into the nonce."""
    times = [headers.get("x-lark-request-timestamp", "")]
    with suppress(*_MALFORMED):
        times.append(str(json.loads(event)["header"]["create_time"]))
    seconds = (re.match(r"[0-9]{10}", each) for each in times)  # whether it counts seconds or parts of them
    return any(each and int(each[0]) < time.time() - OLDEST_EVENT for each in seconds)


def challenge_in(body: bytes, key: str) -> str | None:
    """Return the challenge of Feishu's URL test, which is encrypted but not signed.

    Every failure gives None, since the reason would help to guess the key.
    """
    with suppress(*_MALFORMED):
        if len(body) <= LONGEST_CHALLENGE and (test := json.loads(_decrypted(body, key)))["type"] == "url_verification":
            return str(test["challenge"])
    return None


def _decrypted(body: bytes, key: str) -> bytes:
    return bytes(AESCipher(key).decrypt(b64decode(json.loads(body)["encrypt"])))
