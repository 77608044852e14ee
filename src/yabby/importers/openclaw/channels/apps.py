"""The table of how OpenClaw, or its plugin, keeps and treats the accounts of each chat app."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from yabby.channels.specs import phone_number
from yabby.core.language.service_words import WECHAT_IN_CHINESE
from yabby.core.notices import Notice
from yabby.importers.report import Omission


@dataclass(frozen=True)
class Credential:
    key: str
    file_key: str = ""
    """The key that names a file with the value."""
    variable: str = ""
    """The variable in which the default account looks for the value."""
    saved_as: str = ""
    """The name in yabby's .env, if the app's `ChannelSpec` has none."""


@dataclass(frozen=True)
class Server:
    """The setting that becomes `api_base`, unless it has its default."""

    key: str
    default: str = ""


@dataclass(frozen=True)
class GroupRules:
    listed_in: str = ""
    """The key of a list that admits groups by their ids."""
    told_by: Literal["place", "shape", "use"] = "place"
    """How a group is told from a person in that list: it holds only groups, their ids differ, or they are in use."""
    senders_in: str = "groupAllowFrom"
    """The key of the list of those who get an answer in a group."""
    senders_default_to_allowed: bool = False
    """Whether `allowFrom` takes the place of that list if it is empty."""
    senders_always_limit: bool = False
    """Whether a list of senders holds even if it is empty, or the policy is "open"."""
    needs_senders: Literal["never", "unless listed", "always"] = "never"
    """In which groups nobody gets an answer if no senders are named."""
    tables_admit: bool = True
    """Whether a table under `groups` admits its group. Otherwise it only holds the group's settings."""
    merges_tables: bool = False
    """Whether an account's `groups` add to the shared ones. Otherwise they replace them."""
    not_a_group: str = Notice("yabby goes by ids, not names")
    """Why a chat is left out whose id is no group's."""


@dataclass(frozen=True)
class SourceApp:
    kind: str
    """The app's name in yabby. Feishu also stands for Lark."""
    section: str
    """The key under `channels`."""
    aliases: tuple[str, ...] = ()
    """The app's other names, in bindings, in jobs and before ids."""
    plugins: tuple[str, ...] = ()
    """The ids of the plugins that serve the section, if it is not the section's name."""

    app_id: Credential | None = None
    secrets: Mapping[str, Credential] = field(default_factory=dict)
    """The secrets, by yabby's keys."""
    webhook_secrets: Mapping[str, Credential] = field(default_factory=dict)
    """The further secrets of an account whose `connectionMode` is "webhook"."""
    server: Server | None = None
    has_logins: bool = False
    """Whether its accounts are the logins that QR codes gave, which are in files and not in the settings."""
    needs_section: bool = True
    """If not, the variable with the app's id is enough to make a default account."""
    inherits: Literal["nothing", "settings", "bot"] = "settings"
    """What a named account takes from the top of the section. If it takes the bot, the top is no account of its own."""

    spell: Callable[[str], str] = str
    """Writes an id as yabby does."""
    has_mixed_case: bool = False
    """Whether its ids have both cases, so that they cannot be worked out from a session key, which is in lower case."""
    has_free_ids: bool = False
    """Whether an organisation chooses its people's ids, so that almost any word looks like one."""
    group_shape: str = ""
    """With free ids, the pattern of those that are surely a group's."""
    general_topic: str = ""
    """The id of the thread that stands for the chat itself."""
    names_senders: bool = True
    """Whether a transcript can say who sent a message."""
    marks_forwards: bool = False
    """Whether a forward is marked in the text of the message."""

    is_open_by_default: bool = False
    """Whether both policies default to "open", and that admits all groups even if some have tables."""
    allowlist_keeps_paired: bool = False
    """Whether paired people are still let in while `dmPolicy` is "allowlist"."""
    placeholders: tuple[str, ...] = ()
    """Entries of `allowFrom` that stand for nobody."""
    groups: GroupRules | None = GroupRules()

    refused_modes: Mapping[str, str] = field(default_factory=dict)
    """Settings with which an account is of no use to yabby."""
    replaced_modes: Mapping[str, str] = field(default_factory=dict)
    """Settings that choose a webhook, where yabby connects to the same bot by a socket."""
    left_out: Callable[[str], Omission] | None = None
    """Words what an account of this name loses."""
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.kind, self.section, *self.aliases

    @property
    def plugin_ids(self) -> tuple[str, ...]:
        return self.plugins or (self.section,)


def _upper_if_id(text: str) -> str:
    return text.upper() if any(map(str.isdigit, text)) else text


def _linked_device(name: str) -> Omission:
    return Omission(
        Notice("The linked device of {account}", account=f"whatsapp.{name}"),
        Notice("Its keys are in another library's format"),
        Notice("Run: yabby channels add whatsapp --account {name}", name=name),
    )


def _only_chat(app: str) -> str:
    return Notice("On {app}, yabby only chats. The tools and skills of OpenClaw's plugin stay behind.", app=app)


_DINGTALK_CONNECTOR = SourceApp(
    kind="dingtalk",
    section="dingtalk-connector",
    aliases=("dd", "ding"),
    app_id=Credential("clientId"),
    secrets={"secret": Credential("clientSecret")},
    inherits="bot",
    has_mixed_case=True,
    has_free_ids=True,
    group_shape=r"cid(?:.*[=+/].*|.{20,})",
    is_open_by_default=True,
    groups=GroupRules(listed_in="groupAllowFrom", told_by="shape", tables_admit=False),
    notes=(_only_chat(Notice("DingTalk")),),
)

SOURCE_APPS = (
    SourceApp(
        kind="telegram",
        section="telegram",
        aliases=("tg",),
        secrets={"token": Credential("botToken", "tokenFile", "TELEGRAM_BOT_TOKEN")},
        server=Server("apiRoot"),
        general_topic="1",
        groups=GroupRules(senders_default_to_allowed=True, needs_senders="unless listed"),
    ),
    SourceApp(
        kind="discord",
        section="discord",
        secrets={"token": Credential("token", variable="DISCORD_BOT_TOKEN")},
        marks_forwards=True,
    ),
    SourceApp(
        kind="slack",
        section="slack",
        secrets={
            "token": Credential("botToken", variable="SLACK_BOT_TOKEN"),
            "app_token": Credential("appToken", variable="SLACK_APP_TOKEN"),
        },
        spell=_upper_if_id,
        marks_forwards=True,
    ),
    SourceApp(
        kind="line",
        section="line",
        secrets={
            "token": Credential("channelAccessToken", "tokenFile", "LINE_CHANNEL_ACCESS_TOKEN"),
            "secret": Credential("channelSecret", "secretFile", "LINE_CHANNEL_SECRET"),
        },
        spell=lambda text: text[:1].upper() + text[1:],
        groups=GroupRules(needs_senders="always"),
    ),
    SourceApp(
        kind="feishu",
        section="feishu",
        aliases=("lark",),
        app_id=Credential("appId", variable="FEISHU_APP_ID"),
        secrets={"secret": Credential("appSecret", variable="FEISHU_APP_SECRET")},
        webhook_secrets={"encrypt_key": Credential("encryptKey", variable="FEISHU_ENCRYPT_KEY")},
        server=Server("domain"),
        groups=GroupRules(listed_in="groupAllowFrom", senders_in="groupSenderAllowFrom"),
    ),
    SourceApp(
        kind="whatsapp",
        section="whatsapp",
        spell=phone_number,
        groups=GroupRules(senders_default_to_allowed=True, needs_senders="always"),
        left_out=_linked_device,
    ),
    SourceApp(
        kind="wechat",
        section="openclaw-weixin",
        aliases=("weixin", WECHAT_IN_CHINESE),
        secrets={"token": Credential("token", saved_as="WECHAT_BOT_TOKEN")},
        server=Server("baseUrl", "https://ilinkai.weixin.qq.com"),
        has_logins=True,
        has_mixed_case=True,
        names_senders=False,
        groups=None,
        notes=(Notice("Write to the WeChat bot once yabby's gateway runs. Until then it cannot write to you."),),
    ),
    SourceApp(
        kind="wecom",
        section="wecom",
        aliases=("wework", "wechatwork", "qywx", "enterprise-wechat"),
        plugins=("wecom-openclaw-plugin", "wecom"),
        app_id=Credential("botId"),
        secrets={"secret": Credential("secret")},
        server=Server("websocketUrl", "wss://openws.work.weixin.qq.com"),
        inherits="bot",
        has_mixed_case=True,
        has_free_ids=True,
        group_shape=r"w[rc][\w-]{20,}",
        is_open_by_default=True,
        allowlist_keeps_paired=True,
        groups=GroupRules(listed_in="groupAllowFrom", senders_in="", tables_admit=False, merges_tables=True),
        refused_modes={"connectionMode": "webhook"},
        notes=(
            Notice("A WeCom bot takes one connection at a time, so OpenClaw must be stopped before yabby can use it."),
            _only_chat(Notice("WeCom")),
        ),
    ),
    _DINGTALK_CONNECTOR,
    # The community's plugin, @soimy/dingtalk. It once listed groups among the people in `allowFrom`.
    replace(
        _DINGTALK_CONNECTOR,
        section="dingtalk",
        groups=GroupRules(listed_in="allowFrom", told_by="shape", senders_always_limit=True),
    ),
    # `groupAllowFrom` holds groups for Tencent's plugin and senders for OpenClaw's, and the two kinds of id look alike.
    SourceApp(
        kind="qq",
        section="qqbot",
        plugins=("openclaw-qqbot", "qqbot"),
        app_id=Credential("appId", variable="QQBOT_APP_ID"),
        secrets={"secret": Credential("clientSecret", "clientSecretFile", "QQBOT_CLIENT_SECRET")},
        needs_section=False,
        inherits="nothing",
        spell=_upper_if_id,
        is_open_by_default=True,
        placeholders=("openclaw:approval-disabled",),
        groups=GroupRules(
            listed_in="groupAllowFrom",
            told_by="use",
            senders_default_to_allowed=True,
            tables_admit=False,
            not_a_group=Notice("That is no QQ group's id, and yabby does not answer in QQ channels"),
        ),
        replaced_modes={"transport": "webhook"},
        notes=(_only_chat("QQ"),),
    ),
)

APPS_BY_NAME = {name: app for app in SOURCE_APPS for name in app.names}


def app_named(name: str) -> SourceApp:
    """Return an app by any of its names. One that yabby does not have gets the defaults."""
    return APPS_BY_NAME.get(name.lower()) or SourceApp(name.lower(), name.lower())


def kind_named(name: str) -> str:
    return app_named(name).kind
