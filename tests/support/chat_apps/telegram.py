"""Adapts the fake Bot API in `support.servers.telegram_api` to the `ChatApp` interface."""

import re

from support.chat_accounts import picture
from support.chat_apps.base import OPTIONS, PLACE, QUESTION, VCARD, ChatApp, ShownMessage, Upload
from support.servers import telegram_api

_STYLES = {"strikethrough": "strike", "pre": "block", "text_link": "link"}
_KINDS = {"photo": "photo", "voice": "voice", "document": "file"}


class _Server(telegram_api.FakeBotApi):
    def __init__(self, app):
        self._app, self.is_revoked = app, False
        super().__init__()

    def answer(self, path, headers, body):
        if self._app.is_down:
            return None
        if self.is_revoked:
            return telegram_api.refusal(401, "Unauthorized")
        is_send = path.endswith("/sendMessage")
        if is_send and (left := self._app.must_wait()):
            return telegram_api.refusal(429, "Too Many Requests", retry_after=int(-(-left // 1)))
        answer = super().answer(path, headers, body)
        return None if is_send and self._app.loses_this_answer() else answer


class Telegram(ChatApp):
    kind = "telegram"
    OWNER, GUEST, STRANGER, GROUP, OTHER_GROUP, THREAD = "1001", "2002", "3003", "-500", "-600", "7"
    ITEMS, has_sticker_pictures = ("sticker", "place", "contact", "poll"), True

    async def start(self):
        self._server = _Server(self)
        self.refused = self._server.refused

    async def close(self):
        self._server.close()

    def credentials(self):
        return {"token": telegram_api.TOKEN, "api_base": self._server.url}

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None):
        text, more = f"@yabby_bot {text}" if mention else text, {}
        if thread:
            more |= {"message_thread_id": int(thread), "is_topic_message": True}
        if file:
            self._server.files[key := f"f{len(self._server.files)}"] = file.data
            facts = {"file_id": key, "file_unique_id": key, "width": 30, "height": 20, "duration": 1}
            held = {"photo": [facts], "voice": facts, "file": {**facts, "file_name": file.name}}[file.kind]
            more |= {"document" if file.kind == "file" else file.kind: held, "caption": text}
        return self._server.say(None if file else text, int(sender or self.OWNER), group and int(group), **more)

    async def share(self, kind):
        self._server.files["s"] = picture("webp")
        still = {"file_id": "s", "file_unique_id": "s", "width": 30, "height": 20, "is_animated": False}
        point = {"latitude": PLACE["latitude"], "longitude": PLACE["longitude"]}
        options = [{"persistent_id": each, "text": each, "voter_count": 0} for each in OPTIONS]
        flags = ("is_closed", "is_anonymous", "allows_multiple_answers", "allows_revoting", "members_only")
        poll = {"id": "1", "type": "regular", "total_voter_count": 0, **dict.fromkeys(flags, False)}
        content = {
            "sticker": {"sticker": {**still, "is_video": False, "type": "regular", "emoji": "👋", "set_name": "Wave"}},
            "place": {
                "location": point,
                "venue": {"location": point, "title": PLACE["name"], "address": PLACE["address"]},
            },
            "contact": {"contact": {"phone_number": "+1 202 555 0111", "first_name": "Ann", "vcard": VCARD}},
            "poll": {"poll": {**poll, "question": QUESTION, "options": options}},
        }
        self._server.say(**content[kind])

    async def edit(self, said, text):
        return self._server.edit(said, text=text)

    async def touch(self, said):
        self._server.edit(said)

    def still_shows(self, said):
        return said["message_id"] in self._server.said

    async def deliver_again(self, said):
        self._server.push(**{"edited_message" if "edit_date" in said else "message": said})

    async def press(self, buttons, label, sender=None):
        self._server.press(buttons[label], label, int(sender or self.OWNER))

    async def forge(self, text):
        chat, person = {"id": int(self.OWNER), "type": "private"}, {"id": int(self.OWNER), "is_bot": False}
        update = {"update_id": 1, "message": {"message_id": 1, "date": 1, "chat": chat, "from": person, "text": text}}
        return (await self.gateway_home.http.post(f"/channels/telegram/{self.account}", json=update)).status_code

    async def revoke(self):
        self._server.is_revoked = True

    def is_settled(self):
        return not self._server.updates

    def chat(self, chat=None):
        return [_shown(each) for each in self._server.chat(chat or self.OWNER)]


def _shown(message):
    kinds = {each["type"] for each in message["entities"]}
    text = message.get("text", "")
    return ShownMessage(
        chat=message["chat_id"],
        text=text,
        styles={_STYLES.get(each, each): telegram_api.styled(message, each) for each in kinds},
        thread=message.get("message_thread_id", ""),
        buttons={each["text"]: dict(message) for row in message["buttons"] for each in row},
        file=next((Upload(kind, *message[key]) for key, kind in _KINDS.items() if key in message), None),
        previews=bool(re.search("https?://", text) or "text_link" in kinds) and "link_preview_options" not in message,
    )
