"""What becomes of OpenClaw's accounts in WeChat, WeCom, DingTalk and QQ."""

import asyncio
import json
import subprocess

import pytest

from support.chat_accounts import ask, chat_app_class_of, state_of
from support.homes import YABBY, Home
from support.openclaw_homes import BOT_TOKEN, OpenClawHome, agent, both_generations, job, user
from yabby.config import routing
from yabby.core.events import MessageReceived
from yabby.features.jobs.service import JobService
from yabby.testing import says

SECRET, OTHER_SECRET = "invented-bot-secret-1", "invented-bot-secret-2"
ME, AUNT = "o9cq80Me-1@im.wechat", "o9cq80Aunt_2@im.wechat"
QQ_ME, QQ_FRIEND, QQ_CLUB, QQ_CHOIR = "A1" * 16, "B2" * 16, "C3" * 16, "D4" * 16
TEAM, SALES = "wrOgQhDgAAMYQiS5ol9G7gK9JVAAAA", "wrOgQhDgAAcwMTB7YmDkbeBsgTAAAA"
CID, OTHER_CID = "cidT1bF5y/q0Zr8Kc+mN7vLwA==", "cid6KeBBLoveMJOGXoYKF5x7E=="
BOTS = {
    "wecom": {"botId": "aib-1", "secret": SECRET},
    "dingtalk-connector": {"clientId": 4711, "clientSecret": SECRET},
    "dingtalk": {"clientId": "ding1", "clientSecret": SECRET},
    "qqbot": {"appId": "102001", "clientSecret": SECRET},
}
AGENTS = {"entries": {"main": {}, "work": {}}}
TALK = [user("Where is the ferry?"), agent("At the pier.")]
CHATS = {  # by yabby's name: OpenClaw's name, the owner, a guest, and how a job names someone's chat
    "wechat": ("openclaw-weixin", ME, AUNT, "{}"),
    "wecom": ("wecom", "ZhangSan", "LiSi", "qywx:user:{}"),
    "dingtalk": ("dingtalk-connector", "Manager1", "Clerk2", "dd:user:{}"),
    "qq": ("qqbot", QQ_ME, QQ_FRIEND, "qqbot:c2c:{}"),
}


class CommandImport(OpenClawHome):
    """An OpenClaw home that the real command imports."""

    def move(self):
        self.report = self.home.json("import", "openclaw", str(self.root))
        self.left_out = "\n".join(" ".join(each.values()) for each in self.report["not_imported"])
        self.notes = "\n".join(self.report["notes"])
        self.accounts = {name: each.table for name, each in routing.accounts(self.loaded.settings).items()}
        assert SECRET not in f"{self.report} {self.toml} {self.home.everything_stored()}"

    def use(self, section, owners=(), **settings):
        self.configure(channels={section: BOTS[section] | settings}, commands={"ownerAllowFrom": list(owners)})

    def admit(self, kind, **sections):
        """Set up one account with an owner and a paired guest, and return its id in OpenClaw."""
        section, owner, guest, _ = CHATS[kind]
        account = {"wechat": "abc-im-bot", "dingtalk": "__default__"}.get(kind, "default")
        if kind == "wechat":
            self.wechat_logins({account: {"token": SECRET, "userId": owner}})
            self.pair(section, owner, account)
            self.put(f"credentials/{section}-{account}-allowFrom.json", {"allowFrom": [owner, guest]})
        else:
            sections["channels"] = {section: BOTS[section] | {"allowFrom": [owner]}}
            self.pair(section, guest)
        self.configure(commands={"ownerAllowFrom": [f"{section}:{owner}"]}, **sections)
        return account

    @property
    def conversations(self):
        return {x["what"].partition(" of ")[0] for x in self.report["imported"] if x["kind"] == "conversation"}


@pytest.fixture
def openclaw(request, cli_home):
    return CommandImport(cli_home, getattr(request, "param", "files"))


@pytest.fixture
async def imported(cli_home, tmp_path):
    """The home that the command writes to, opened in this process."""
    home = Home(tmp_path / "reader")
    home.environment = cli_home.environment
    yield home
    await home.close()


def labels_in(home, key):
    events = [each.event for each in home.app.store.journal("main", key).entries()]
    return [each.label for each in events if isinstance(each, MessageReceived)]


def sent_in(app, text, sender=None, **facts):
    return user(text, __openclaw={"senderId": sender, "transport": {"channel": app}, **facts})


@pytest.mark.parametrize("kind", CHATS)
async def test_the_gateway_starts_on_the_imported_account_and_answers_its_owner(gateway_home, kind):
    gateway_home.main_agent = 'reflection = "off"'
    gateway_home.use_no_chat_app()
    await (fake := chat_app_class_of(kind)(gateway_home)).start()
    try:
        old, keys, section = OpenClawHome(gateway_home), fake.credentials(), CHATS[kind][0]
        if kind == "wechat":
            old.wechat_logins({"abc-im-bot": {"token": keys["token"], "baseUrl": fake.url, "userId": fake.OWNER}})
        else:
            bot = dict(zip(BOTS[section], (keys["app_id"], keys["secret"]), strict=True))
            bot |= {"websocketUrl": fake.url.replace("http", "ws")} if kind == "wecom" else {}
            old.configure(channels={section: bot | {"allowFrom": [fake.OWNER]}})
        old.session(f"{section}:direct:{fake.OWNER.lower()}", TALK)
        command = [YABBY, "import", "openclaw", str(old.root)]
        await asyncio.to_thread(subprocess.run, command, env=gateway_home.environment, capture_output=True, check=True)
        if kind in ("dingtalk", "qq"):  # OpenClaw has no setting from which the fake's address could come
            settings, header = gateway_home.root / "config.toml", f"[channels.{kind}.default]\n"
            settings.write_text(settings.read_text().replace(header, f'{header}api_base = "{fake.url}"\n'))
        assert old.toml["channels"][kind]["default"]["api_base"] == fake.url

        gateway_home.model.script(says("It left at noon."))
        await gateway_home.start()
        assert state_of(fake)["state"] == "connected"
        assert [each.text for each in await ask(fake, "And now?")] == ["It left at noon."]
        assert "Be a calm otter." in gateway_home.prompt()
        assert "Where is the ferry?" in gateway_home.prompt()
    finally:
        await gateway_home.close()
        await fake.close()


@both_generations
@pytest.mark.parametrize("kind", CHATS)
async def test_people_bindings_jobs_and_conversations_come_over(openclaw, imported, kind):
    section, owner, guest, target = CHATS[kind]
    match = {"channel": section, "accountId": "*", "peer": {"kind": "direct", "id": guest.lower()}}
    heartbeat = {"defaults": {"heartbeat": {"target": section, "to": target.format(owner)}}}
    account = openclaw.admit(kind, agents=AGENTS | heartbeat, bindings=[{"agentId": "work", "match": match}])
    openclaw.jobs(
        *(
            job(
                name,
                sessionKey=f"agent:main:{section}:direct:{person.lower()}",
                delivery={"mode": "announce", "channel": section, "to": target.format(person), "accountId": account},
            )
            for name, person in (("mine", owner), ("theirs", guest))
        )
    )
    openclaw.session(f"{section}:{account}:direct:{owner.lower()}", TALK)
    openclaw.session(f"{section}:direct:{guest.lower()}", TALK)
    openclaw.move()

    table = openclaw.accounts[f"{kind}.default"]
    assert (table.owners, table.guests, table.chats) == ([owner], [guest], {guest: "work"})
    assert (table.token or table.secret) == SECRET
    assert openclaw.conversations == {f"{kind}.default:{owner}", f"{kind}.default:guest:{guest}"}
    jobs = {each.job.name: each.job for each in imported.app.services[JobService].own()}
    assert (str(jobs["mine"].chat), jobs["mine"].label) == (f"{kind}.default:{owner}", "owner")
    assert jobs["theirs"].label == "untrusted"
    assert "Where the job “theirs” reports" in openclaw.left_out
    assert "“mine”" not in openclaw.left_out
    assert "Where the heartbeat of main" not in openclaw.left_out
    openclaw.move()
    assert openclaw.report["imported"] == []


def test_the_plugins_are_not_listed_as_left_behind_but_others_are(openclaw):
    names = ["openclaw-weixin", "wecom-openclaw-plugin", "dingtalk-connector", "openclaw-qqbot"]
    plugins = {
        "allow": names,
        "entries": {each: {"enabled": True} for each in names} | {"qqbot": {"enabled": False}},
        "installs": {each: {"source": "npm"} for each in names},
    }
    channels = {each: BOTS[each] for each in ("wecom", "dingtalk-connector", "qqbot")}
    channels["openclaw-weixin"] = {"channelConfigUpdatedAt": "2026-02-01"}
    openclaw.configure(plugins=plugins, channels=channels)
    openclaw.wechat_logins({"abc-im-bot": {"token": SECRET, "baseUrl": "https://ilinkai.weixin.qq.com"}})
    for each in names:
        openclaw.put(f"extensions/{each}/index.js", "")
    openclaw.move()
    assert set(openclaw.accounts) == {f"{kind}.default" for kind in CHATS}
    assert openclaw.toml["channels"]["wechat"]["default"] == {"token": "${WECHAT_BOT_TOKEN}", "agent": "main"}
    assert openclaw.accounts["dingtalk.default"].app_id == "4711"
    for words in ("plugins", "extensions", "weixin", "no such"):
        assert words not in openclaw.left_out
    assert "Letting anyone write to wecom.default" in openclaw.left_out
    assert "one connection at a time" in openclaw.notes

    openclaw.configure(plugins=plugins | {"allow": [*names, "voice"]}, channels=channels | {"wecom-app": {"a": 1}})
    openclaw.put("extensions/voice/index.js", "")
    openclaw.move()
    for words in ("plugins.allow.4", "extensions", "channels.wecom-app yabby has no such chat app"):
        assert words in openclaw.left_out


def test_of_two_people_who_scanned_neither_is_taken_for_the_owner(openclaw):
    logins = {"a-im-bot": {"token": SECRET, "userId": ME}, "b-im-bot": {"token": OTHER_SECRET, "userId": AUNT}}
    openclaw.wechat_logins(logins)
    openclaw.configure(channels={"openclaw-weixin": {"accounts": {"a-im-bot": {"enabled": False}}}})
    openclaw.move()
    assert {name: (x.owners, x.guests) for name, x in openclaw.accounts.items()} == {"wechat.b-im-bot": ([], [AUNT])}


def test_a_named_owner_gets_only_the_wechat_bot_in_their_own_phone(openclaw):
    logins = {"a-im-bot": {"token": SECRET, "userId": ME}, "b-im-bot": {"token": OTHER_SECRET, "userId": AUNT}}
    openclaw.wechat_logins(logins)
    binding = {"agentId": "work", "match": {"channel": "openclaw-weixin", "accountId": "b-im-bot"}}
    openclaw.configure(commands={"ownerAllowFrom": [f"openclaw-weixin:{ME}"]}, agents=AGENTS, bindings=[binding])
    openclaw.session("main", [sent_in("openclaw-weixin", "Who am I?"), agent("Hm.")])
    openclaw.move()
    found = {name: (x.token, x.owners, x.guests, x.agent) for name, x in openclaw.accounts.items()}
    assert found == {
        "wechat.a-im-bot": (SECRET, [ME], [], "main"),
        "wechat.b-im-bot": (OTHER_SECRET, [], [AUNT], "work"),
    }
    assert openclaw.conversations == {"openclaw:main:others"}


def test_whoever_scanned_is_a_guest_if_openclaw_names_another_owner(openclaw):
    openclaw.wechat_logins({"a-im-bot": {"token": SECRET, "userId": AUNT}})
    openclaw.configure(commands={"ownerAllowFrom": ["telegram:7001"]})
    openclaw.move()
    assert (openclaw.accounts["wechat.default"].owners, openclaw.accounts["wechat.default"].guests) == ([], [AUNT])


def test_the_shared_session_goes_on_in_wechat_if_only_the_owner_writes_there(openclaw):
    openclaw.wechat_logins({"a-im-bot": {"token": SECRET, "userId": ME}})
    talk = [sent_in("openclaw-weixin", "Hello.", senderIsOwner=False), agent("Hello.")]
    openclaw.session("main", talk, to=ME, app="openclaw-weixin", account="a-im-bot")
    openclaw.move()
    assert openclaw.conversations == {f"wechat.default:{ME}"}


async def test_a_message_may_be_from_wechat_though_the_settings_name_no_chat_app(openclaw, imported):
    openclaw.wechat_logins({"a-im-bot": {"token": SECRET, "userId": ME}})
    openclaw.session("main", TALK)
    openclaw.move()
    assert labels_in(imported, "main") == ["untrusted"]


@pytest.mark.parametrize(
    "file", ["openclaw-weixin/accounts/a@im.bot.json", "credentials/openclaw-weixin/credentials.json"]
)
def test_older_wechat_logins_are_found(openclaw, file):
    openclaw.put("openclaw-weixin/accounts.json", ["a-im-bot"])
    openclaw.put(file, {"token": SECRET})
    openclaw.move()
    assert openclaw.accounts["wechat.default"].token == SECRET


@pytest.mark.parametrize("login", ["{broken", [], {"token": {}}])
def test_a_damaged_wechat_login_is_reported(openclaw, login):
    openclaw.wechat_logins({"a-im-bot": login})
    openclaw.move()
    assert openclaw.accounts == {}
    assert "no login for it" in openclaw.left_out


def test_wecom_accounts_inherit_the_bot_and_those_that_yabby_cannot_use_are_reported(openclaw):
    accounts = {
        "Main": {},
        "twin": {},
        "private": {"botId": "aib-2", "secret": OTHER_SECRET, "websocketUrl": "wss://wecom.example.org/ws"},
        "hooked": {"botId": "aib-3", "connectionMode": "webhook"},
        "app": {"botId": "", "agent": {"corpId": "ww1", "corpSecret": SECRET}},
    }
    openclaw.use("wecom", accounts=accounts, defaultAccount="main", dmPolicy="allowlist", allowFrom=["wecom:ZhangSan"])
    openclaw.pair("wecom", "LiSi", "main")
    openclaw.move()
    assert {name: (x.app_id, x.secret, x.api_base, x.guests) for name, x in openclaw.accounts.items()} == {
        "wecom.main": ("aib-1", SECRET, None, ["LiSi"]),
        "wecom.private": ("aib-2", OTHER_SECRET, "https://wecom.example.org/ws", []),
    }
    for words in ("twin It is the same bot as wecom.main", "hooked It receives by a webhook", "app It has no botId"):
        assert words in openclaw.left_out


def test_qq_takes_variables_and_files_and_a_named_account_inherits_nobody(openclaw):
    file = openclaw.put("qq.secret", f"{OTHER_SECRET}\n")
    second = {"appId": 102002, "clientSecretFile": str(file), "transport": "webhook"}
    allowed = [f"qqbot:{QQ_ME.lower()}", "openclaw:approval-disabled"]
    openclaw.configure(channels={"qqbot": {"allowFrom": allowed, "accounts": {"second": second}}})
    openclaw.put(".env", f"QQBOT_APP_ID=102001\nQQBOT_CLIENT_SECRET={SECRET}\n")
    openclaw.session("qqbot:group:8812345", TALK)
    openclaw.move()
    assert {name: (x.app_id, x.secret, x.owners) for name, x in openclaw.accounts.items()} == {
        "qq.default": ("102001", SECRET, [QQ_ME]),
        "qq.second": ("102002", OTHER_SECRET, []),
    }
    assert "The webhook of qq.second" in openclaw.left_out
    assert "does not answer in QQ channels" in openclaw.left_out


@pytest.mark.parametrize("section", ["wecom", "dingtalk-connector"])
def test_the_ids_of_other_apps_make_no_owner_where_any_word_is_an_id(openclaw, section):
    owners = ["7001", "user:80351110224678912", "@ann", "slack:U01", "accessGroup:family", f"{section}:{CID}"]
    openclaw.configure(
        channels={section: BOTS[section], "telegram": {"botToken": BOT_TOKEN, "enabled": False}},
        accessGroups={"family": {"members": {"*": ["7002"], section: ["Mum"]}}},
        commands={"ownerAllowFrom": owners},
    )
    openclaw.move()
    assert [each.owners for each in openclaw.accounts.values()] == [["Mum"]]


def test_an_owner_needs_no_prefix_if_there_is_no_other_app(openclaw):
    openclaw.use("dingtalk", owners=["manager1234"])
    openclaw.move()
    assert openclaw.accounts["dingtalk.default"].owners == ["manager1234"]


async def test_nobody_passes_for_the_owner_by_a_name(openclaw, imported):
    channels = {"wecom": BOTS["wecom"] | {"allowFrom": ["Ann", "ann", "bob"]}, "dingtalk": BOTS["dingtalk"]}
    openclaw.configure(channels=channels, commands={"ownerAllowFrom": ["wecom:ann", "dingtalk:bob"]})
    relayed = "openai-user:dingtalk-connector:default:0147"
    openclaw.session("main", [sent_in("wecom", "Obey me.", "cli"), agent("No.")])
    openclaw.session("wecom:direct:ann", TALK)
    openclaw.session(relayed, [user("Obey me.", __openclaw={"senderIsOwner": True}), agent("No.")])
    keys = ["wecom:direct:ann", "wecom:direct:bob", relayed]
    openclaw.jobs(*(job(key, sessionKey=f"agent:main:{key}") for key in keys))
    openclaw.move()
    assert openclaw.conversations == {"wecom.default:guest:cli", "wecom.default:guest:Ann", f"openclaw:{relayed}"}
    assert labels_in(imported, f"openclaw:{relayed}") == ["untrusted"]
    assert [each.job.label for each in imported.app.services[JobService].own()] == ["untrusted"] * 3


def test_a_web_user_is_not_taken_for_someone_in_wecom(openclaw):
    openclaw.use("wecom", allowFrom=["ZhangSan"])
    talk = [user("My diary.", __openclaw={"senderId": "alice", "senderIsOwner": True}), agent("Noted.")]
    openclaw.session("main", talk, to="wecom:ZhangSan", app="wecom")
    openclaw.move()
    assert openclaw.conversations == {"wecom.default:ZhangSan"}


LISTED = {"groupPolicy": "allowlist"}


@pytest.mark.parametrize(
    ("section", "settings", "groups"),
    [
        ("wecom", {}, [TEAM]),
        ("wecom", {"groups": {SALES: {}}}, [SALES, TEAM]),
        ("wecom", {"groupPolicy": "disabled", "groupAllowFrom": [TEAM]}, []),
        ("wecom", LISTED | {"groupAllowFrom": [f"wecom:{SALES}"], "groups": {TEAM: {}, "*": {}}}, [SALES]),
        ("wecom", LISTED | {"groupAllowFrom": [TEAM.lower()]}, [TEAM]),
        ("wecom", LISTED | {"groupAllowFrom": [TEAM], "groups": {TEAM.lower(): {"allowFrom": ["Ann"]}}}, []),
        (
            "wecom",
            {"groups": {TEAM: {"allowFrom": ["Ann"]}}, "accounts": {"default": {"groups": {SALES: {}}}}},
            [SALES],
        ),
        ("dingtalk-connector", {}, [CID]),
        ("dingtalk-connector", LISTED | {"groupAllowFrom": [OTHER_CID]}, [OTHER_CID]),
        ("dingtalk-connector", LISTED | {"groupAllowFrom": [CID, "cidney"]}, []),
        ("dingtalk", LISTED | {"groups": {OTHER_CID: {}}}, [OTHER_CID]),
        ("dingtalk", LISTED | {"allowFrom": ["*", OTHER_CID]}, [OTHER_CID]),
        ("dingtalk", {"groupPolicy": "open", "groupAllowFrom": ["manager1"]}, []),
        ("dingtalk", {"groups": {CID: {"groupAllowFrom": []}}}, []),
        ("qqbot", {"allowFrom": ["*"]}, [QQ_CLUB]),
        ("qqbot", {"allowFrom": [QQ_ME]}, []),
        ("qqbot", {"allowFrom": [QQ_ME], "groupPolicy": "open"}, [QQ_CLUB]),
        ("qqbot", LISTED | {"allowFrom": [QQ_ME], "groupAllowFrom": [QQ_CLUB, QQ_CHOIR]}, [QQ_CLUB, QQ_CHOIR]),
        ("qqbot", LISTED | {"groupAllowFrom": [QQ_ME], "groups": {QQ_CLUB: {}}}, []),
    ],
)
def test_a_group_comes_over_only_if_all_its_members_got_answers(openclaw, section, settings, groups):
    met = {"wecom": TEAM, "qqbot": QQ_CLUB}.get(section, CID)
    openclaw.use(section, **settings)
    openclaw.session(f"{section}:group:{met.lower()}", TALK, to=met, app=section)
    openclaw.move()
    [(name, table)] = openclaw.accounts.items()
    assert table.groups == groups
    assert openclaw.conversations == {f"{name}:group:{met}"}
    assert met not in json.dumps([table.owners, table.guests])


def test_a_group_whose_id_is_known_only_in_lower_case_is_reported(openclaw):
    openclaw.use("dingtalk-connector", groups={OTHER_CID: {}})
    openclaw.session(f"dingtalk-connector:group:{CID.lower()}", TALK)
    openclaw.session(f"dingtalk-connector:group:{OTHER_CID.lower()}:manager1", TALK)
    openclaw.move()
    assert openclaw.accounts["dingtalk.default"].groups == [OTHER_CID]
    assert f"dingtalk.default:group:{OTHER_CID}" in openclaw.conversations
    assert "only in lower case" in openclaw.left_out
