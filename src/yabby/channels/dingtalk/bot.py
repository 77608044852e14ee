"""`DingTalk`: the adapter's public methods, with the Stream connection and the sending of messages.

The SDK's frames are used, but not its client. That one blocks the loop, retries for ever, swallows a cancellation, logs
its ticket, and opens a socket toward 8.8.8.8 to learn this computer's address.
"""

import asyncio
import re

from dingtalk_stream import AckMessage, CallbackMessage, ChatbotMessage, SystemMessage
from dingtalk_stream.frames import Headers

from yabby.channels import Credentials, File, Host, Inbound, MarkupRefused, Outbound, Reconnect, Rejected, Rich
from yabby.channels.adapter import Adapter
from yabby.channels.audio import is_opus, seconds_of
from yabby.channels.common import Json, nothing_sent, skipping_unreadable
from yabby.channels.dingtalk import markup
from yabby.channels.dingtalk.api import DingTalkApi, DingTalkRefusal
from yabby.channels.dingtalk.events import read_message
from yabby.channels.sockets import open_socket
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.text import compact_json

HEARTBEAT_SECONDS = 20
MAX_VOICE_BYTES = 2_000_000

_GROUP_ID = re.compile(r"cid(?:.*=|.{22,})")  # "cid" and base64. A user id can start with those letters too
_PICTURES = (".jpg", ".jpeg", ".png", ".gif", ".bmp")
_NO_USER_ID = Notice(
    "Someone wrote to the DingTalk bot without a user id, so it cannot answer. "
    "Either the app is not published yet, or they are outside its organisation."
)
_PUSHES_SPENT = Notice(
    "This month's Stream messages in your DingTalk plan are used up, so I cannot read what is sent to me there."
)


class DingTalk(Adapter):
    max_file_bytes = 20_000_000
    has_fixed_width = False

    def __init__(self, credentials: Credentials) -> None:
        self._api = DingTalkApi(credentials)
        self._reported: set[str] = set()
        self.resources.push_async_callback(self._api.http.close)

    def fits(self, text: Rich) -> bool:
        return super().fits(text) and markup.fits(text)

    async def check(self) -> str:
        """Open no connection, since DingTalk gives each message to one connection at random."""
        self._api.token.forget()
        await self._api.token.get()
        return self._api.client_id

    async def listen(self, host: Host) -> None:
        async with open_socket(await self._api.socket_address(), self._api.faults) as socket:

            async def heartbeat() -> None:
                await socket.ping()
                host.connected()

            socket.keep_alive(HEARTBEAT_SECONDS, heartbeat)
            host.may_have_missed()
            host.connected()
            while True:
                messages, answer = self._read_frame(await socket.receive_json(), host)
                host.accept(messages)
                if answer:
                    await socket.send(answer)

    def _read_frame(self, frame: Json, host: Host) -> tuple[list[Inbound], Json | None]:
        """Return a frame's messages, and its acknowledgement."""
        answer = None
        with skipping_unreadable("DingTalk"):
            is_system = frame["type"] == SystemMessage.TYPE
            pushed = (SystemMessage if is_system else CallbackMessage).from_dict(frame)
            if is_system and pushed.headers.topic == SystemMessage.TOPIC_DISCONNECT:
                raise Reconnect(self._api.faults.connection_lost())
            answer = _acknowledgement(pushed.headers, pushed.data if is_system else {"response": None})
            if pushed.headers.topic != ChatbotMessage.TOPIC:
                return [], answer
            if pushed.data.get("errorMessage"):  # it has come without its content
                self._report_once(_PUSHES_SPENT, host)
            elif message := read_message(pushed.data):
                self._reported.discard(_PUSHES_SPENT)
                return [message], answer
            else:
                self._report_once(_NO_USER_ID, host)
        return [], answer

    def _report_once(self, notice: Notice, host: Host) -> None:
        if notice not in self._reported:
            self._reported.add(notice)
            host.report(notice)

    async def send(self, message: Outbound) -> str:
        chat, file = message.to.chat, message.file
        markdown = None if message.verbatim else markup.as_markdown(message.text)
        plain = markup.as_plain_text(message.text, message.verbatim)
        try:
            if not file:
                return await self._post(chat, *(("sampleMarkdown", markdown) if markdown else ("sampleText", plain)))
            uploaded = await self._upload(file)
            if message.text.text:  # a file can have no caption
                await self._post(chat, "sampleText", plain)
            return await self._post(chat, *uploaded)
        except DingTalkRefusal as refusal:
            has_plainer_form = file.kind in ("photo", "voice") if file else markdown
            raise (MarkupRefused if has_plainer_form else Rejected)(Notice.of(refusal)) from None

    async def download(self, attachment: Attachment) -> bytes:
        with nothing_sent():
            answer = await self._api.call("messageFiles/download", {"downloadCode": attachment.handle}, "downloadUrl")
        return (await self._api.http.download(answer["downloadUrl"])).content

    async def _upload(self, file: File) -> tuple[str, Json]:
        """Upload a file, and return the template and the parameters of the message that shows it."""
        suffix = f".{file.name.rpartition('.')[2].lower()}" if "." in file.name else ""
        if file.kind == "photo" and suffix in _PICTURES:
            return "sampleImageMsg", {"photoURL": await self._api.upload(file, "image")}
        if file.kind == "voice" and (seconds := await asyncio.to_thread(_voice_seconds, file)):
            duration = str(round(1000 * seconds))
            return "sampleAudio", {"mediaId": await self._api.upload(file, "voice"), "duration": duration}
        media = await self._api.upload(file, "file")
        return "sampleFile", {"mediaId": media, "fileName": file.name, "fileType": suffix[1:] or "file"}

    async def _post(self, chat: str, template: str, parameters: Json) -> str:
        """Send by the API. A message's `sessionWebhook` is not used: it takes no files, and expires in 90 minutes."""
        body: Json = {"msgKey": template, "msgParam": compact_json(parameters)}
        if _GROUP_ID.fullmatch(chat):
            answer = await self._api.call("groupMessages/send", body | {"openConversationId": chat}, "processQueryKey")
        else:
            answer = await self._api.call("oToMessages/batchSend", body | {"userIds": [chat]}, "processQueryKey")
        return str(answer["processQueryKey"])


def _acknowledgement(pushed: Headers, data: Json) -> Json:
    ack = AckMessage()
    ack.headers.message_id, ack.headers.content_type = pushed.message_id, Headers.CONTENT_TYPE_APPLICATION_JSON
    ack.message, ack.data = "OK", data
    return dict(ack.to_dict())


def _voice_seconds(file: File) -> float | None:
    """Return a recording's length, or None if DingTalk cannot play it as a voice note."""
    return seconds_of(file.path) if is_opus(file.path) and file.path.stat().st_size <= MAX_VOICE_BYTES else None
