"""`WhatsApp`: the adapter, which keeps the device's process running and follows its state."""

import asyncio
import base64
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, suppress

from yabby.channels import ChannelError, Credentials, Host, Inbound, Outbound, Rejected, RetryLater
from yabby.channels.adapter import Adapter
from yabby.channels.whatsapp import markup
from yabby.channels.whatsapp.process import DISK_IS_FULL, FAULTS, DeviceProcess, running
from yabby.channels.whatsapp.spool import Spool
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.values import Address
from yabby.store.disk_space import has_free_space

_NOT_LINKED = Notice("It is not linked to a phone. Run `yabby channels add whatsapp`, or open the web app's settings.")
_LOOP = Notice(
    "Another linked device answers each of my messages at once, so I ignore it for two minutes. If it is another bot, "
    "unlink it. If it is you, write from the phone to go on now."
)
_CUT_OFF = Notice(
    "The link to WhatsApp was cut off, and a message that arrived at that moment may be lost. "
    "If one of yours gets no answer, send it again."
)


class WhatsApp(Adapter):
    max_file_bytes = 100_000_000
    code_lasts: tuple[float, float] = (62, 22)
    """Seconds for which the first QR code lasts, and each further one. After the last, neonize falls silent."""
    connect_timeout: float = 90
    """Seconds without a connection after which the device is restarted, since its own backoff has no limit."""

    def __init__(self, credentials: Credentials) -> None:
        number = credentials.options.get("number", "own").lower()
        if number not in ("own", "dedicated"):
            raise Rejected(Notice('options.number is "own" or "dedicated", and not {number}.', number=repr(number)))
        if not credentials.folder:
            raise Rejected(Notice("A linked device needs a folder for its keys."))
        self.personal = number == "own"
        self._folder, self._name = credentials.folder, credentials.options.get("name") or "yabby"
        self._number, self._spool = credentials.folder / "number", Spool(credentials.folder)
        self._device: DeviceProcess | None = None
        """The device, while it is connected."""
        self._host: Host | None = None

    def _start(self, commands: Iterable[str]) -> AbstractAsyncContextManager[DeviceProcess]:
        if not has_free_space(self._folder):  # the library would acknowledge what it cannot decrypt without writing
            raise RetryLater(DISK_IS_FULL, 5)
        settings = {"name": self._name, "is_dedicated": not self.personal, "commands": [*commands]}
        return running(self._folder, settings, self._spool)

    async def check(self) -> str:
        """Return the linked number. Messages that arrive meanwhile wait in the spool.

        If a gateway already runs the device, the gateway's status shows whether it is connected.
        """
        if not self._number.exists():
            raise Rejected(_NOT_LINKED)
        with suppress(TimeoutError):
            async with self._start(()) as device, asyncio.timeout(self.connect_timeout):
                while "arrived" in (event := await device.event()):
                    pass
            if "number" in event or "busy" in event:
                return f"+{event.get('number') or self._number.read_text()}"
            if "code" in event or "unlinked" in event:
                self._number.unlink(missing_ok=True)
            raise ChannelError(Notice.from_stored(event.get("fault") or event.get("down") or _NOT_LINKED))
        raise FAULTS.unreachable()

    async def listen(self, host: Host) -> None:
        self._host = host
        while True:
            self._require_the_owners_number()
            self._spool.deliver(host)  # while nothing can be stored, WhatsApp must keep what is new
            async with self._start(host.commands) as device:
                try:
                    await self._follow(device, host)
                finally:
                    self._device = None

    async def _follow(self, device: DeviceProcess, host: Host) -> None:
        """Handle the device's events. Returns when the QR codes have run out."""
        timeout: float | None = self.connect_timeout
        codes = 0
        while True:
            try:
                event = await asyncio.wait_for(device.event(), timeout)
            except TimeoutError:
                if codes:
                    return
                raise FAULTS.unreachable() from None
            match event:
                case {"arrived": _}:
                    self._require_the_owners_number()
                    self._spool.deliver(host)
                case {"loop": _}:
                    host.report(_LOOP)
                case {"code": code}:
                    self._number.unlink(missing_ok=True)
                    timeout, codes = self.code_lasts[bool(codes)], codes + 1
                    host.offer(code)
                case {"paired": number}:
                    if self.personal:
                        host.linked_by(number)
                    timeout, codes = self.connect_timeout, 0
                case {"number": number}:
                    self._number.write_text(number)
                    self._require_the_owners_number()
                    self._device, timeout, codes = device, None, 0
                    if self._spool.may_have_lost:  # told only now, when the notice can go out
                        host.report(_CUT_OFF)
                        self._spool.clear_possible_loss()
                    host.connected()
                case {"down": cause}:
                    self._device, timeout = None, self.connect_timeout
                    host.failed(ChannelError(cause))
                case {"unlinked": _}:
                    self._number.unlink(missing_ok=True)
                    host.report(Notice.sentences(Notice("The phone has ended the link."), _NOT_LINKED))
                    raise ChannelError(_NOT_LINKED)
                case _:
                    cause = event.get("fault", Notice("Another yabby runs this device."))
                    raise RetryLater(cause, event.get("seconds"))

    def _require_the_owners_number(self) -> None:
        """Refuse a number that is no owner's: after a typo, the mistyped number's holder would pass for the owner."""
        owners = self._host.people if self._host and self.personal and self._number.exists() else ()
        if owners and (number := self._number.read_text()) not in owners:
            raise RetryLater(
                Notice(
                    'It is linked to +{number}, and does nothing until "{number}" is among its owners.', number=number
                ),
                5,
            )

    @property
    def _connected(self) -> DeviceProcess:
        self._require_the_owners_number()
        if not self._device:
            raise FAULTS.not_connected()
        return self._device

    async def send(self, message: Outbound) -> str:
        text = markup.to_markup(message.text)
        text = markup.signed(text).rstrip() if self.personal else text
        file = message.file and (str(message.file.path), message.file.name, message.file.kind)
        return str(await self._connected.ask("send", 600 if file else 90, chat=message.to.chat, text=text, file=file))

    async def delete_inbound(self, message: Inbound) -> None:
        if not self.personal:
            raise Rejected(Notice("WhatsApp lets an account delete only its own messages."))
        await self._connected.ask("delete_own", 30, chat=message.chat, message_id=message.id.rpartition(":")[2])

    async def typing(self, chat: Address) -> None:
        if not self.personal:  # it would show the owner as typing
            await self._connected.ask("typing", 10, chat=chat.chat)

    async def download(self, attachment: Attachment) -> bytes:
        return base64.b64decode(await self._connected.ask("download", 300, handle=attachment.handle))
