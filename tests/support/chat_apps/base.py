"""The interface that every fake chat app implements. One instance is one bot account, on its own port."""

import json
import time
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Upload:
    kind: str
    """How the app presents the file: photo, voice or file."""
    name: str
    data: bytes
    words: str = field(default="", compare=False)
    """What the app hears in a voice note, if it `transcribes`. It may hear nothing."""


@dataclass
class ShownMessage:
    """A message from the bot, as a person sees it after the app has rendered its markup."""

    chat: str
    """The chat's id. For a direct chat this is the person's id."""
    text: str = ""
    styles: dict = field(default_factory=dict)
    """The pieces of the text that are bold, italic, strike, code, block or link."""
    thread: str = ""
    buttons: dict = field(default_factory=dict)
    """Maps each label to what the fake needs to press it. A press should remove the buttons, if the app can edit."""
    file: Upload | None = None
    pings: bool = False
    """Whether the message notifies a named person or everyone."""
    previews: bool = False
    """Whether the app would fetch an address in the message without anybody clicking it."""


PLACE = {"name": "Harbour Café", "address": "1 Quay Street", "latitude": 22.28, "longitude": 114.16}
VCARD = "BEGIN:VCARD\nVERSION:3.0\nFN:Ann Lee\nitem1.TEL;waid=1:+1 202 555 0111\nEMAIL:ann@example.org\nEND:VCARD"
QUESTION, OPTIONS = "Lunch?", ["Noodles", "Soup"]


class ChatApp:
    kind = ""
    OWNER = GUEST = STRANGER = GROUP = OTHER_GROUP = ""
    """GROUP stays empty if the app lets no bot into a group."""
    THREAD = None
    """The id of a thread in GROUP, if the app has threads."""
    MENTIONS = ""
    """Text that would notify people, if it were sent as it is."""
    has_styles = has_buttons = streams = tells_strangers = True
    has_webhook = False
    """Whether the app uses a webhook. yabby then holds no connection, and notices an outage only when a call fails."""
    ignores_repeats = False
    """Whether the app takes an idempotency key with each send, and so shows a repeated send only once."""
    ITEMS = ()
    """The kinds that `share` can send."""
    has_sticker_pictures = False
    sends_voice = True
    """Whether a bot can send an Opus recording as a voice note. Otherwise it goes as a file."""
    gives_recordings = True
    """Whether a bot gets a voice note's sound. Otherwise it gets only the app's transcript."""
    transcribes = False
    """Whether the app gives its own transcript of a voice note, which is `Upload.words`."""
    has_backlog = True
    """Whether a message that is sent while the bot is offline reaches it later."""
    max_replies = None
    """How many messages the bot can send in a chat until someone writes there again, if there is a limit."""

    def __init__(self, gateway_home, number=1):
        """`number` makes its credentials and the bot's id differ from another instance's."""
        self.gateway_home, self.number = gateway_home, number
        self.account = "default" if number == 1 else f"bot{number}"
        self.messages = {}
        """The messages that the chats show now, by id, oldest first."""
        self.refused = []
        """The requests that broke one of the service's rules."""
        self.limited = 0
        self.is_down = False
        self._sends_left = self._limit = self._limited_at = None
        self._loses_an_answer = False

    async def start(self):
        raise NotImplementedError

    async def close(self):
        raise NotImplementedError

    def credentials(self):
        """Return the credentials for this account's settings table, including api_base."""
        raise NotImplementedError

    def secrets(self):
        return [each for key, each in self.credentials().items() if key not in ("api_base", "app_id")]

    def table(self, agent="main", **changed):
        people = {
            "owners": [self.OWNER],
            "guests": [self.GUEST],
            "groups": [self.GROUP] * bool(self.GROUP),
            "agent": agent,
        }
        lines = [f"{key} = {json.dumps(each)}\n" for key, each in (self.credentials() | people | changed).items()]
        return f"[channels.{self.kind}.{self.account}]\n{''.join(lines)}"

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None):
        """Send the bot a message, by default from the owner in a direct chat. `file` is an `Upload`.

        Returns a value that `deliver_again` accepts. While yabby is offline, the fake acts as the real service does:
        it delivers the message later, or only keeps it in the history.
        """
        raise NotImplementedError

    async def share(self, kind):
        """Send the owner's "sticker" (named Wave), "place" (`PLACE`), "contact" (`VCARD`) or "poll" (`QUESTION`)."""
        raise NotImplementedError

    async def edit(self, said, text):
        """Change the text of a person's message. Returns a value that `deliver_again` accepts."""
        raise NotImplementedError

    async def touch(self, said):
        """Report a change that leaves the text as it is, such as a link's preview or a reaction, as the app does."""
        raise NotImplementedError

    def still_shows(self, said):
        """Return whether a person's message is still in its chat. Some apps let no bot delete one."""
        return True

    async def deliver_again(self, said):
        raise NotImplementedError

    async def press(self, buttons, label, sender=None):
        """Press a button. `buttons` is `ShownMessage.buttons`, or a copy made before they were removed."""
        raise NotImplementedError

    async def forge(self, text):
        """Post the owner's message to the gateway's webhook, in the service's format and with a wrong signature.

        Returns the status.
        """
        raise NotImplementedError

    def close_reply_window(self):
        """Take no more messages in any chat until someone writes there, as the app does after a long silence."""
        raise NotImplementedError

    async def revoke(self):
        """Refuse the credentials from now on, as the service does."""
        raise NotImplementedError

    async def go_down(self):
        """Break every connection, and take no new one."""
        self.is_down = True

    async def come_back(self):
        self.is_down = False

    def is_settled(self):
        """Return whether yabby has received every message, and acknowledged it if the service tracks that."""
        raise NotImplementedError

    def chat(self, chat=None):
        return [each for each in list(self.messages.values()) if each.chat == (chat or self.OWNER)]

    def shown(self, chat=None):
        return [each.text for each in self.chat(chat)]

    def limit(self, after, seconds):
        """Allow `after` more sends, and then refuse sends for `seconds`."""
        self._sends_left, self._limit = after, seconds

    def must_wait(self):
        """Return the seconds left of the rate limit. A fake calls this at each send.

        Both the fake clock and the real clock count, because some client libraries wait by the real one.
        """
        if self._sends_left is None:
            return 0
        if self._sends_left:
            self._sends_left -= 1
            return 0
        now = self.gateway_home.clock.now().timestamp(), time.monotonic()
        self._limited_at = self._limited_at or now
        left = self._limit - max(x - began for x, began in zip(now, self._limited_at, strict=True))
        if left <= 0.001:
            self._sends_left = self._limited_at = None
            return 0
        self.limited += 1
        return left

    def lose_an_answer(self):
        self._loses_an_answer = True

    def loses_this_answer(self):
        """Return whether the fake must break the connection. A fake calls this after a send has taken effect."""
        lost, self._loses_an_answer = self._loses_an_answer, False
        return lost


class HttpChatApp(ChatApp):
    """A fake chat app that aiohttp serves in the test's own event loop."""

    def routes(self):
        raise NotImplementedError

    async def start(self):
        @web.middleware
        async def unless_down(request, handler):
            return hang_up(request) if self.is_down else await handler(request)

        application = web.Application(middlewares=[unless_down], client_max_size=200_000_000)
        application.add_routes(self.routes())
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self):
        await self._runner.cleanup()


def hang_up(request):
    request.transport.abort()
    return web.Response()
