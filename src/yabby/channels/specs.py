"""Describes each built-in chat app without importing its library: how it is set up, and what its ids look like."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from unicodedata import normalize

from yabby.core.notices import Notice
from yabby.core.values import Address

WRITE_FIRST = Notice("A bot can write only to someone who has written to it.")

# A number that is copied from a phone's contacts has such marks around it.
_DIRECTION_MARKS = "\u202a\u202c\u202d\u200e "


@dataclass(frozen=True)
class CredentialField:
    key: str
    """The key in the account's table."""
    label: str
    variable: str | None = None
    """The name in .env, if the value is a secret."""
    if_skipped: str | None = None
    """The effect of leaving it out, if it is optional."""


@dataclass(frozen=True)
class IdFormat:
    pattern: str
    example: str


@dataclass(frozen=True)
class ChannelSpec:
    title: str
    adapter: str
    extra: str | None
    steps: tuple[str, ...]
    """The steps by which the owner gets the `fields` from the app."""
    fields: tuple[CredentialField, ...]
    person: IdFormat
    group: IdFormat | None
    """None if the app lets no bot into a group."""
    own_id: str = ""
    """The place where owners can look up their own id."""
    afterwards: Callable[[str], str] | None = None
    """Words the steps that follow the setup, given the path of the account's webhook."""
    invitation: Callable[[str], str] = lambda bot: Notice("Open a direct chat with {bot}.", bot=bot)
    """Words how the owner reaches the bot of this name."""
    if_unreachable: str = ""
    """The usual reason why the bot cannot write to someone."""
    how_to_scan: str = ""
    """For an account that has no `fields`, and is linked by a QR code: where the phone scans it."""
    uses_phone_numbers: bool = False
    """Whether the account is a phone number, the owner's own or one for yabby, and so are people's ids."""
    reply_window: timedelta | None = None
    """If the app may refuse a message that nobody has just asked for: how long after theirs one is sure to be taken."""
    webhook_key: str | None = None
    """The credential which, if set, means that the account receives only through a running gateway's webhook."""

    def uses_webhook(self, credentials: object) -> bool:
        return bool(self.webhook_key and getattr(credentials, self.webhook_key))


def phone_number(text: str) -> str:
    """Return a phone number in the form of WhatsApp's ids. Any other text is returned unchanged."""
    bare = normalize("NFKC", text).strip(_DIRECTION_MARKS)
    typed = re.fullmatch(r"([\d\s+().-]+)(?:@s\.whatsapp\.net|@c\.us)?", bare)
    digits = re.sub(r"\D", "", typed[1].replace("(0)", "")).removeprefix("00") if typed else ""
    return digits if 0 < len(digits) <= 15 else text


def _find_by_name(bot: str) -> str:
    """For an app that does not tell a bot its name."""
    return Notice("Search the app for the name that you gave the bot, and open a chat with it.")


def _feishu_steps(site: str) -> tuple[str, ...]:
    return (
        Notice("At https://{site}/app, create a custom app and add the Bot feature.", site=site),
        Notice(
            "Give it the permissions im:message, im:message.p2p_msg:readonly, "
            "im:message.group_at_msg:readonly,\nim:message:send_as_bot and im:resource; to read replies "
            "in groups, also im:message.group_msg."
        ),
        Notice("Publish a version. Its id and secret are under Credentials."),
    )


_FEISHU = ChannelSpec(
    title="Feishu",
    adapter="feishu.bot:Feishu",
    extra="feishu",
    steps=_feishu_steps("open.feishu.cn"),
    fields=(
        CredentialField("app_id", "App ID"),
        CredentialField("secret", "App Secret", "FEISHU_APP_SECRET"),
        CredentialField(
            "encrypt_key",
            Notice("Encrypt Key, for a webhook"),
            "FEISHU_ENCRYPT_KEY",
            Notice("uses the socket, as most should"),
        ),
    ),
    person=IdFormat(r"ou_\w+", "ou_7d8a6e6df7621556"),
    group=IdFormat(r"oc_\w+", "oc_84983ff6516d731e"),
    afterwards=lambda path: Notice(
        "While yabby listens, open Events & Callbacks. Choose the persistent connection or, with an "
        "Encrypt Key,\nenter https://YOUR-HOST{path}. Add the event im.message.receive_v1 and the "
        "callback\ncard.action.trigger, and publish again.",
        path=path,
    ),
    if_unreachable=Notice("The app must be published, and available to that person."),
    webhook_key="encrypt_key",
)

CHANNEL_SPECS = {
    "telegram": ChannelSpec(
        title="Telegram",
        adapter="telegram.bot:Telegram",
        extra=None,
        steps=(Notice("In Telegram, send /newbot to @BotFather. It gives you a token."),),
        fields=(CredentialField("token", Notice("Bot token"), "TELEGRAM_BOT_TOKEN"),),
        person=IdFormat(r"\d+", "123456789"),
        group=IdFormat(r"-\d+", "-1001234567890"),
        invitation=lambda bot: Notice("Open https://t.me/{name}, and press Start.", name=bot.lstrip("@")),
        if_unreachable=Notice("A bot can write only to someone who has pressed Start."),
    ),
    "whatsapp": ChannelSpec(
        title="WhatsApp",
        adapter="whatsapp.account:WhatsApp",
        extra="whatsapp",
        steps=(
            Notice(
                "yabby joins your WhatsApp as a linked device. That is unofficial, and WhatsApp can ban a "
                "number for it."
            ),
            Notice("On the phone, open Settings > Linked devices > Link a device."),
            Notice("If the phone asks for a passkey after the scan, this account cannot be linked."),
        ),
        fields=(),
        person=IdFormat(r"[1-9]\d{6,14}|\d+@lid", "8613800138000"),
        group=IdFormat(r"[\d-]+@g\.us", "120363012345678901@g.us"),
        own_id=Notice("your phone number, with its country code"),
        how_to_scan=Notice("On the phone, open Settings > Linked devices > Link a device, and scan this."),
        uses_phone_numbers=True,
    ),
    "discord": ChannelSpec(
        title="Discord",
        adapter="discord.bot:Discord",
        extra="discord",
        steps=(
            Notice(
                "At https://discord.com/developers/applications, make an application. Under Bot, turn on\n"
                "Message Content Intent, and press Reset Token. Under OAuth2, invite it to a server of yours "
                "with the\nscopes bot and applications.commands: Discord lets you write only to a bot that "
                "shares a server with you."
            ),
        ),
        fields=(CredentialField("token", Notice("Bot token"), "DISCORD_BOT_TOKEN"),),
        person=IdFormat(r"\d{15,20}", "80351110224678912"),
        group=IdFormat(r"\d{15,20}", "41771983423143937"),
        if_unreachable=Notice(
            "A bot can write only to someone who shares a server with it, and allows direct messages there."
        ),
    ),
    "line": ChannelSpec(
        title="LINE",
        adapter="line.bot:Line",
        extra="line",
        steps=(
            Notice("At https://developers.line.biz/console, open your Official Account's Messaging API channel."),
            Notice("The secret is under Basic settings. The access token is issued under Messaging API."),
        ),
        fields=(
            CredentialField("token", Notice("Channel access token"), "LINE_TOKEN"),
            CredentialField("secret", Notice("Channel secret"), "LINE_SECRET"),
        ),
        person=IdFormat(r"U\w+", "U4af4980629d1c2b3a4e5f60718293a4b"),
        group=IdFormat(r"[CR]\w+", "Ca56f94637cc4347f90a25382909b24b9"),
        own_id=Notice("“Your user ID”, under Basic settings"),
        afterwards=lambda path: Notice(
            "Under Messaging API, set the webhook URL to https://YOUR-HOST{path}, which must lead to the\n"
            "gateway. Turn on Use webhook and Webhook redelivery, and turn off auto-reply messages.",
            path=path,
        ),
        if_unreachable=Notice("An Official Account can write only to someone who has added it as a friend."),
        webhook_key="secret",
    ),
    "feishu": _FEISHU,
    "lark": replace(
        _FEISHU,
        title="Lark",
        adapter="feishu.bot:Lark",
        steps=_feishu_steps("open.larksuite.com"),
        fields=tuple(replace(x, variable=x.variable and x.variable.replace("FEISHU", "LARK")) for x in _FEISHU.fields),
    ),
    "slack": ChannelSpec(
        title="Slack",
        adapter="slack.bot:Slack",
        extra="slack",
        steps=(
            Notice(
                "At https://api.slack.com/apps, create an app from the manifest that `yabby channels manifest` prints."
            ),
            Notice(
                "Install it, which gives the bot token. Under Basic Information, make an app-level token "
                "with the\nscope connections:write."
            ),
        ),
        fields=(
            CredentialField("token", Notice("Bot token (xoxb-…)"), "SLACK_BOT_TOKEN"),
            CredentialField("app_token", Notice("App-level token (xapp-…)"), "SLACK_APP_TOKEN"),
        ),
        person=IdFormat(r"[UW][A-Z0-9]+", "U012AB3CDE"),
        group=IdFormat(r"[CG][A-Z0-9]+", "C012AB3CDE"),
    ),
    "wechat": ChannelSpec(
        title=Notice("WeChat"),
        adapter="wechat.bot:WeChat",
        extra=None,
        steps=(
            Notice("yabby becomes a ClawBot in your WeChat. It sees only what you write in that chat."),
            Notice("On the phone, open WeChat, and tap + > Scan."),
        ),
        fields=(),
        person=IdFormat(r"[\w-]+@im\.wechat", "o9cq80Ab1cD2eF3gH4iJ5kL6mN7o@im.wechat"),
        group=None,
        how_to_scan=Notice("On the phone, open WeChat, tap + > Scan, and scan this."),
        invitation=lambda bot: Notice("In WeChat, open the chat with ClawBot."),
        if_unreachable=WRITE_FIRST,
        reply_window=timedelta(hours=2),
    ),
    "wecom": ChannelSpec(
        title=Notice("WeCom"),
        adapter="wecom.bot:WeCom",
        extra="wecom",
        steps=(
            Notice(
                "In WeCom, open Workspace > Intelligent Robot, and create a bot in API mode with a long connection.\n"
                "Save it. Its page shows the Bot ID and the Secret."
            ),
        ),
        fields=(CredentialField("app_id", "Bot ID"), CredentialField("secret", "Secret", "WECOM_BOT_SECRET")),
        person=IdFormat(r"[\w@.-]{1,128}", "ZhangSan"),
        group=IdFormat(r"[\w-]{8,}", "wrOgQhDgAAMYQiS5ol9G7gK9JVAAAA"),
        invitation=_find_by_name,
        if_unreachable=WRITE_FIRST,
    ),
    "dingtalk": ChannelSpec(
        title=Notice("DingTalk"),
        adapter="dingtalk.bot:DingTalk",
        extra="dingtalk",
        steps=(
            Notice(
                "At https://open-dev.dingtalk.com, create an internal app, add the Bot capability in Stream mode,\n"
                "and publish a version. The Client ID and the Client Secret are under Credentials."
            ),
            Notice("Under Permissions, check that the app has qyapi_robot_sendmsg, which lets a bot send messages."),
        ),
        fields=(
            CredentialField("app_id", "Client ID"),
            CredentialField("secret", "Client Secret", "DINGTALK_CLIENT_SECRET"),
        ),
        person=IdFormat(r"[\w@.-]{1,64}", "manager1234"),
        group=IdFormat(r"cid[\w+/=-]+", "cidT1bF5yXq0Zr8Kc3mN7vLwA=="),
        invitation=_find_by_name,
        if_unreachable=Notice("The app must be published, and available to that person."),
    ),
    "qq": ChannelSpec(
        title="QQ",
        adapter="qq.bot:QQ",
        extra="qq",
        steps=(
            Notice("At https://q.qq.com, log in with QQ and create a bot. Its page shows the AppID and AppSecret."),
            Notice("The AppSecret is shown only once. If the bot has an IP allowlist, add this computer's address."),
        ),
        fields=(CredentialField("app_id", "AppID"), CredentialField("secret", "AppSecret", "QQ_APP_SECRET")),
        person=IdFormat(r"[0-9A-F]{32}", "E4F4AEA33253A2797FB897C50B81D7ED"),
        group=IdFormat(r"[0-9A-F]{32}", "C9F778FE6ADF9D1D1DBE395BF744A33A"),
        if_unreachable=WRITE_FIRST,
        reply_window=timedelta(hours=1),
    ),
}


def spec_of(account: str) -> ChannelSpec | None:
    """Return the spec for an account such as "whatsapp.default", or None if its kind is another package's."""
    return CHANNEL_SPECS.get(account.partition(".")[0])


def app_title(account: str) -> str:
    """Return the name of an account's app, as in "WhatsApp" for "whatsapp.default"."""
    return spec.title if (spec := spec_of(account)) else account.partition(".")[0].capitalize()


def has_reply_window(account: str) -> bool:
    return bool((spec := spec_of(account)) and spec.reply_window)


def app_or_account(chat: Address, beside: Address) -> str:
    """Name a chat's app or, if the chat `beside` it is in the same app, its account."""
    return chat.channel if app_title(chat.channel) == app_title(beside.channel) else app_title(chat.channel)
