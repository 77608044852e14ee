"""Sends a message as a passive reply while QQ allows one, and otherwise as an active message.

A passive reply names a recent message and a sequence number. QQ takes a few for each message, and drops a repeat of
the same pair. An active message names none, and QQ refuses it if it is over a quota or the chat has turned them off.
"""

import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import httpx2
from qqbot_agent_sdk.dto import MessageToCreate

from yabby.channels import Inbound, ReplyWindowClosed
from yabby.channels.qq.api import QQApi, code_of, is_temporary, reason_of
from yabby.channels.saved_state import SavedState
from yabby.core.notices import Notice

_DIRECT_LIMITS, _GROUP_LIMITS = (4, 3600), (5, 300)  # replies to one message, and for how many seconds
_MAX_WINDOWS = 10
_REPEATED = 40054005
_WINDOW_ENDED = (22009, 304027, 304103, 40034005, 40034024, 40034031, 40034128)
_OVER_QUOTA = (22009, 40034100)
_NOT_ALLOWED = (40034102, 40034105, 40054013)


@dataclass
class _Window:
    """The replies that one incoming message still allows."""

    message_id: str
    left: int
    ends_at: float
    seq: int = 0
    key: str = ""
    """The key of the message that may have been sent with `seq`."""


@dataclass
class _Chat:
    is_group: bool
    windows: list[_Window] = field(default_factory=list)
    """Newest first."""


class PassiveReplies:
    def __init__(self, api: QQApi, folder: Path | None) -> None:
        self._api, self._saved = api, SavedState(folder, "replies.json")
        self._over_quota: set[str] = set()

    def note(self, message: Inbound) -> None:
        chat = self._load(message.chat, message.in_group)
        if all(each.message_id != message.id for each in chat.windows):
            count, seconds = _GROUP_LIMITS if message.in_group else _DIRECT_LIMITS
            chat.windows = [_Window(message.id, count, time.time() + seconds), *chat.windows][:_MAX_WINDOWS]
            self._saved.set(message.chat, asdict(chat))

    def is_group(self, chat: str) -> bool:
        """Whether a message has come from a group with this id. A group's id looks like a person's."""
        return self._load(chat).is_group

    async def post(self, chat: str, path: str, body: MessageToCreate, key: str) -> httpx2.Response | None:
        """Return QQ's answer, or None if an earlier attempt with this key has arrived."""
        while window := self._window_for(chat, key):
            is_retry = bool(key) and window.key == key
            if not is_retry:
                window = replace(window, left=window.left - 1, seq=window.seq + 1, key=key)
                self._update(chat, window)  # before the request, so that a retry after a crash has the same number
            reply = replace(body, msg_id=window.message_id, msg_seq=window.seq)
            code = code_of(response := await self._api.request("POST", path, reply.to_dict()))
            if code == _REPEATED and is_retry:
                return None
            if code == _REPEATED or code in _WINDOW_ENDED:  # a new number is a repeat if the saved state is behind
                self._update(chat, replace(window, left=window.left if code == _REPEATED else 0, key=""))
                continue
            if code and not (is_retry and is_temporary(response)):  # the earlier attempt may still have arrived
                # A refusal spends no reply, but may spend its number, and the next attempt would pass for a repeat.
                self._update(chat, replace(window, left=window.left + 1, key=""))
            return response
        return await self._post_active(chat, path, body)

    async def _post_active(self, chat: str, path: str, body: MessageToCreate) -> httpx2.Response:
        code = code_of(response := await self._api.request("POST", path, body.to_dict()))
        if code in _OVER_QUOTA and chat not in self._over_quota:  # the minute's quota has the same code as the day's
            self._over_quota.add(chat)
            raise self._api.faults.wait(60)
        self._over_quota.discard(chat)
        if code in (*_OVER_QUOTA, *_NOT_ALLOWED):
            advice = Notice("It takes more messages once someone writes in the chat.")
            raise ReplyWindowClosed(self._api.faults.refusal(reason_of(response), advice))
        return response

    def _window_for(self, chat: str, key: str) -> _Window | None:
        windows = [each for each in self._load(chat).windows if each.ends_at > time.time()]
        tried = [each for each in windows if key and each.key == key]
        return next(iter(tried or [each for each in windows if each.left]), None)

    def _load(self, chat: str, is_group: bool = False) -> _Chat:
        saved = self._saved.get(chat)
        return _Chat(saved["is_group"], [_Window(**each) for each in saved["windows"]]) if saved else _Chat(is_group)

    def _update(self, chat: str, window: _Window) -> None:
        saved = self._load(chat)  # afresh, since a message may have come during a request
        saved.windows = [window if each.message_id == window.message_id else each for each in saved.windows]
        self._saved.set(chat, asdict(saved))
