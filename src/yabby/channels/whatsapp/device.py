"""The process that runs WhatsApp's linked device in the account's folder. It ends when its input closes."""

import base64
import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock, Timeout
from neonize import NewClient, events
from neonize.proto.waCompanionReg.WAWebProtobufsCompanionReg_pb2 import DeviceProps
from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import Message
from neonize.utils.enum import ChatPresence, ChatPresenceMedia
from neonize.utils.jid import build_jid

from yabby.channels import ChannelError
from yabby.channels.common import Recent, skipping_unreadable
from yabby.channels.whatsapp import outgoing
from yabby.channels.whatsapp.incoming import PHONE, WhatsAppMessageReader
from yabby.channels.whatsapp.loop_breaker import LoopBreaker
from yabby.channels.whatsapp.process import DISK_IS_FULL, FAULTS, SHUTDOWN_SECONDS
from yabby.channels.whatsapp.spool import Spool
from yabby.core.notices import Notice
from yabby.parent_pipe import ParentPipe
from yabby.store.disk_space import has_free_space

LONGEST_CATCH_UP = 15  # a new device is not always told that there is nothing to catch up on
_DRAINED_AFTER = 0.2
"""Seconds without a message, after which the library's queue is taken to be empty. It cannot be asked."""


class Device:
    def __init__(self, parent: ParentPipe, name: str, is_dedicated: bool, commands: list[str]) -> None:
        self._parent, self._report, self._spool = parent, parent.send, Spool(Path.cwd())
        self._client = NewClient("device.db", props=DeviceProps(os="yabby", platformType=DeviceProps.DESKTOP))
        self._sent: Recent[None] = Recent()
        self._reader = WhatsAppMessageReader(self._client, name, is_dedicated, commands, self._sent)
        self._reached: set[str] = set()
        self._last_message, self._breaker = 0.0, LoopBreaker()
        self._receiving = threading.Lock()

    def run(self) -> NoReturn:
        def fail(cause: str, seconds: int | None = None) -> None:
            self._report(fault=cause, seconds=seconds)

        handlers: dict[Any, Callable[[Any], None]] = {
            events.MessageEv: lambda event: self._receive(event.Info, event.Message, event.IsEdit),
            events.UndecryptableMessageEv: self._not_decrypted,
            events.ConnectedEv: self._connected,
            events.OfflineSyncCompletedEv: lambda _: self._reach("backlog"),
            events.KeepAliveRestoredEv: lambda _: self._reach("connection"),
            events.KeepAliveTimeoutEv: lambda _: self._report(down=Notice("WhatsApp has stopped answering.")),
            events.DisconnectedEv: self._disconnected,
            events.PairStatusEv: lambda event: fail(event.Error) if event.Error else self._report(paired=event.ID.User),
            events.LoggedOutEv: lambda _: self._report(unlinked=True),
            events.StreamReplacedEv: lambda _: fail(Notice("A copy of this device runs elsewhere."), 300),
            events.TemporaryBanEv: lambda _: fail(Notice("WhatsApp has banned the number for now."), 3_600),
            events.ClientOutdatedEv: lambda _: fail(Notice("WhatsApp wants a newer neonize."), 3_600),
            events.ConnectFailureEv: lambda event: fail(FAULTS.refusal(event.Message or event.Reason)),
        }
        for kind, handler in handlers.items():
            self._client.event(kind)(lambda _, event, handler=handler: handler(event))
        self._client.qr(lambda _, code: self._report(code=code.decode()))
        self._spool.open()
        threading.Thread(target=self._serve_requests, daemon=True).start()
        signal.signal(signal.SIGTERM, lambda *_: self._shut_down())  # as when the computer shuts down
        try:
            self._client.connect()
        except Exception as error:
            fail(Notice.of(FAULTS.unreachable(error)))
        self._exit_when_drained()

    def _connected(self, _: object) -> None:
        self._reach("connection")
        threading.Timer(LONGEST_CATCH_UP, self._reach, ["backlog"]).start()

    def _disconnected(self, _: object) -> None:
        self._reached.clear()
        self._report(down=FAULTS.connection_lost())

    def _reach(self, step: str) -> None:
        """Record a step of connecting. The device is ready once it has both a connection and the backlog."""
        is_new = step == "connection" or step not in self._reached
        self._reached.add(step)
        if is_new and self._reached == {"connection", "backlog"}:
            self._report(number=self._client.get_me().JID.User)

    def _not_decrypted(self, event: Any) -> None:
        """Handle an undecryptable message. The library asks for most again, but view-once ones stay on the phone."""
        if event.IsUnavailable:
            self._receive(event.Info, None)
        elif not has_free_space(Path.cwd()):  # it could not save its keys, and would fail at each further message too
            self._spool.note_possible_loss()
            self._report(fault=DISK_IS_FULL.to_stored(), seconds=5)

    def _receive(self, info: Any, message: Message | None, is_edit: bool = False) -> None:
        with self._receiving:
            try:
                self._spool_message(info, message, is_edit)
            finally:
                self._last_message = time.monotonic()

    def _spool_message(self, info: Any, message: Message | None, is_edit: bool) -> None:
        inbound = None
        with skipping_unreadable("WhatsApp"):
            inbound = self._reader.inbound(info, message, is_edit)
        if not inbound or inbound.from_bot:
            return
        is_from_the_number = info.MessageSource.IsFromMe
        if is_from_the_number and self._breaker.trips_at(info.MessageSource.Sender.Device):
            self._report(loop=True)
        if not (is_from_the_number and self._breaker.is_open):
            self._report(arrived=self._spool.put(inbound))

    def _serve_requests(self) -> None:
        for request in self._parent.messages():
            threading.Thread(target=self._answer, kwargs=request, daemon=True).start()
        self._shut_down()

    def _shut_down(self) -> NoReturn:
        threading.Timer(SHUTDOWN_SECONDS, os._exit, [1]).start()  # it must not outlast yabby, whatever the library does
        if self._reached:  # before that, the Go side may have no client, and would panic
            self._client.disconnect()
        self._exit_when_drained()

    def _exit_when_drained(self) -> NoReturn:
        """Exit once all that the library has acknowledged is in the spool. Any other exit leaves the spool open."""
        while True:
            time.sleep(_DRAINED_AFTER)
            with self._receiving:
                if time.monotonic() - self._last_message >= _DRAINED_AFTER:
                    self._spool.close()
                    os._exit(0)

    def _answer(self, request: int, method: str, **arguments: Any) -> None:
        try:
            self._report(request=request, result=getattr(self, method)(**arguments))
        except Exception as error:  # neonize's errors have no common base
            failure = error if isinstance(error, ChannelError) else outgoing.channel_error(error, may_be_sent=False)
            seconds = getattr(failure, "seconds", None)
            self._report(request=request, error=type(failure).__name__, cause=Notice.of(failure), seconds=seconds)

    def send(self, chat: str, text: str, file: tuple[str, str, str] | None) -> str:
        message = Message(conversation=text)
        if file:
            message = outgoing.with_file(self._client, Path(file[0]), *file[1:], text)
        self._breaker.sent()
        try:
            sent = str(self._client.send_message(_jid(chat), message).ID)
        except Exception as error:
            raise outgoing.channel_error(error, may_be_sent=True) from None
        self._sent[sent] = None
        return sent

    def delete_own(self, chat: str, message_id: str) -> None:
        """Delete for everyone a message that this account has sent, from any of its devices."""
        self._sent[str(self._client.revoke_message(_jid(chat), self._client.get_me().JID, message_id).ID)] = None

    def typing(self, chat: str) -> None:
        state, media = ChatPresence.CHAT_PRESENCE_COMPOSING, ChatPresenceMedia.CHAT_PRESENCE_MEDIA_TEXT
        self._client.send_chat_presence(_jid(chat), state, media)

    def download(self, handle: str) -> str:
        return base64.b64encode(self._client.download_any(Message.FromString(base64.b64decode(handle)))).decode()


def _jid(chat: str) -> Any:
    user, _, server = chat.partition("@")
    return build_jid(user, server or PHONE)


def main() -> None:
    parent = ParentPipe()
    os.umask(0o077)
    logging.disable(logging.INFO)
    device = Device(parent, **json.loads(sys.argv[1]))
    # Two processes with one device's keys would disconnect each other and spoil the keys.
    lock = FileLock("lock", mode=0o600)
    with suppress(Timeout):
        lock.acquire(timeout=SHUTDOWN_SECONDS)
        device.run()
    parent.send(busy=True)
    os._exit(0)


if __name__ == "__main__":
    main()
