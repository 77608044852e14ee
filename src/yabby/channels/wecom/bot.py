"""`WeCom`: the adapter. WeCom allows a bot one connection, so everything here takes care not to open a second.

Files are decrypted by the SDK, but not fetched by it: its client knows no proxy and no limit on size.
"""

import asyncio
import fcntl
import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from hashlib import sha256
from urllib.parse import unquote

from aibot import WsCmd, decrypt_file
from aibot.ws import DEFAULT_WS_URL

from yabby.channels import (
    Credentials,
    File,
    Host,
    Inbound,
    NamedDownload,
    Outbound,
    Rejected,
    ReplyWindowClosed,
    Rich,
)
from yabby.channels.adapter import Adapter
from yabby.channels.common import Json, skipping_unreadable
from yabby.channels.faults import Faults, plain_file_if_refused
from yabby.channels.http import ServiceHttp
from yabby.channels.saved_state import SavedState
from yabby.channels.specs import WRITE_FIRST
from yabby.channels.wecom.connection import (
    WeComConnection,
    WeComRepliesOnly,
    WeComStaleRequest,
    WeComThrottled,
    subscribed,
)
from yabby.channels.wecom.markdown import as_code_block, to_markdown
from yabby.channels.wecom.messages import inbound
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.values import Address

MAX_TEXT_BYTES = 20_480
MIN_FILE_BYTES, MAX_PICTURE_BYTES = 5, 10 * 1024 * 1024

_EITHER, _DIRECT, _GROUP = 0, 1, 2
_JPEG_OR_PNG = (b"\xff\xd8\xff", b"\x89PNG")
_ONLY_REPLIES = Notice("That chat takes only replies, so someone must write to the bot there first.")


class WeCom(Adapter):
    """It has no buttons: a card with buttons holds about a hundred characters, and cuts its labels short."""

    max_chars = MAX_TEXT_BYTES
    max_file_bytes = 20 * 1024 * 1024

    def __init__(self, credentials: Credentials) -> None:
        if not (credentials.app_id and credentials.secret):
            raise Rejected(Notice("It needs the Bot ID and the Secret, from the bot's page in WeCom."))
        self._credentials, self._faults = credentials, Faults(Notice("WeCom"), lambda: [credentials.secret])
        self._url = re.sub(r"^http", "ws", credentials.api_base or DEFAULT_WS_URL)
        self._http = ServiceHttp(self._faults)
        self.resources.push_async_callback(self._http.close)
        self._chats = SavedState(credentials.folder, "chats.json")
        """Each chat's type, and the request id of its latest message."""
        digest = sha256(f"{self._url} {credentials.app_id} {credentials.secret}".encode()).hexdigest()
        self._lock_file = credentials.folder and credentials.folder / f"connected-{digest[:12]}"
        self._connection: WeComConnection | None = None
        self._one_connection, self._has_listened = asyncio.Lock(), False

    def fits(self, text: Rich) -> bool:
        forms = to_markdown(text), as_code_block(text.text)
        return all(len(each.encode(errors="replace")) <= MAX_TEXT_BYTES for each in forms)

    async def check(self) -> str:
        """Log in, unless a gateway is connected with these credentials. That proves them, and a login would end it."""
        if not self._is_marked_as_connected():
            async with self._any_connection():
                pass
        return str(self._credentials.app_id)  # WeCom does not tell a bot its name

    async def listen(self, host: Host) -> None:
        self._has_listened = True
        async with self._one_connection, subscribed(self._url, self._credentials, self._faults) as self._connection:
            with self._marked_as_connected():
                host.may_have_missed()
                while True:
                    host.connected()
                    if (frame := await self._connection.next_frame()).get("cmd") == WsCmd.CALLBACK:
                        host.accept(self._messages_in(frame))

    async def send(self, message: Outbound) -> str:
        async with self._any_connection() as connection:
            uploaded = message.file and await _uploaded(connection, message.file)  # first, or a retry repeats the text
            if message.text.text:
                text = as_code_block(message.text.text) if message.verbatim else to_markdown(message.text)
                await self._post(connection, message.to, {"msgtype": "markdown", "markdown": {"content": text}})
            if uploaded:
                await self._post(connection, message.to, uploaded)
        return message.key  # WeCom gives a message no id

    async def download(self, attachment: Attachment) -> NamedDownload:
        if not attachment.handle:
            raise Rejected(Notice("WeCom heard no words in it, and gives a bot no recording."))
        url, key = json.loads(attachment.handle)
        response = await self._http.download(url)
        try:
            data = await asyncio.to_thread(decrypt_file, response.content, key) if key else response.content
        except (ValueError, RuntimeError):
            raise Rejected(Notice("It cannot be decrypted. Please send it again.")) from None
        name = _file_name(response.headers.get("content-disposition", "")) if attachment.kind == "file" else ""
        return NamedDownload(name or attachment.name, data)

    def _messages_in(self, frame: Json) -> list[Inbound]:
        with skipping_unreadable(self._faults.title):
            message = inbound(frame["body"])
            self._chats.set(message.chat, [_GROUP if message.in_group else _DIRECT, frame["headers"]["req_id"]])
            return [message]
        return []

    async def _post(self, connection: WeComConnection, to: Address, content: Json) -> None:
        known_type, request_id = self._chats.get(to.chat, (None, None))
        chat = {"chatid": to.chat, "chat_type": known_type or (_DIRECT if to.private else _EITHER)}
        try:
            await connection.request(WsCmd.SEND_MSG, chat | content)
        except WeComThrottled:
            if known_type:
                raise
            raise ReplyWindowClosed(WRITE_FIRST) from None
        except Rejected as refusal:  # the chat may still take it as a reply
            if request_id:
                with suppress(WeComStaleRequest):
                    await connection.request(WsCmd.RESPONSE, content, request_id)
                    return
            if isinstance(refusal, WeComRepliesOnly):
                raise ReplyWindowClosed(_ONLY_REPLIES) from None
            raise

    @asynccontextmanager
    async def _any_connection(self) -> AsyncIterator[WeComConnection]:
        """Yield the connection of `listen`. Only a command that never listens gets one of its own."""
        if self._connection:  # once it has ended, it refuses every request
            yield self._connection
        elif self._has_listened:
            raise self._faults.not_connected()
        else:
            async with self._one_connection, subscribed(self._url, self._credentials, self._faults) as connection:
                yield connection

    @contextmanager
    def _marked_as_connected(self) -> Iterator[None]:
        """Hold a lock that other processes can see, and that a crash releases."""
        with ExitStack() as held:
            with suppress(OSError):
                if self._lock_file:
                    self._lock_file.parent.mkdir(0o700, parents=True, exist_ok=True)
                    fcntl.flock(held.enter_context(self._lock_file.open("a")), fcntl.LOCK_SH)
            yield

    def _is_marked_as_connected(self) -> bool:
        if not self._lock_file:
            return False
        try:
            with self._lock_file.open() as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


def _file_name(disposition: str) -> str:
    """Read a Content-Disposition header. The email parser would end an unquoted name at a bracket or a comma."""
    encoded = re.search(r"filename\*=\"?utf-8'[\w-]*'([^;\"]+)", disposition, re.I)
    found = encoded or re.search(r'filename=("[^"]*"|[^;]*)', disposition, re.I)
    return unquote(found[1].strip('" ')) if found else ""


async def _uploaded(connection: WeComConnection, file: File) -> Json:
    """Upload a file, and return the message that shows it. A recording is a file, since a voice note must be AMR."""
    data = await asyncio.to_thread(file.path.read_bytes)
    if len(data) < MIN_FILE_BYTES:
        raise Rejected(Notice("WeCom takes no file of less than {limit} bytes.", limit=MIN_FILE_BYTES))
    is_picture = file.kind == "photo" and data.startswith(_JPEG_OR_PNG) and len(data) <= MAX_PICTURE_BYTES
    kind = "image" if is_picture else "file"
    with plain_file_if_refused(is_picture):
        return {"msgtype": kind, kind: {"media_id": await connection.upload(kind, file.name, data)}}
