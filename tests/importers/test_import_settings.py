"""What becomes of openclaw.json."""

import json

import pytest

from support.openclaw_homes import BOT_TOKEN, CLUB, FRIEND, OWNER, STATE, TELEGRAM, agent, both_generations, user
from support.tool_calls import built_in_tools
from yabby.config.warnings import ConfigWarnings
from yabby.importers.openclaw import tool_policy
from yabby.sessions.agent_factory import AgentFactory, TurnOptions

LAB = {"baseUrl": "https://lab.example/v1", "api": "openai-completions"}


def telegram(**keys):
    return {**TELEGRAM, "channels": {"telegram": {**TELEGRAM["channels"]["telegram"], **keys}}}


def account(openclaw, kind="telegram", name="default"):
    return openclaw.loaded.settings.channels[kind][name]


def test_json5_includes_and_variables(openclaw):
    names = "'a.json5', 'parts/b.json5', '../out.json', 'a2.json'"
    text = "// mine\r\n{agents: {$include: [" + names + "], defaults: {model: '${M}'},},}"
    openclaw.afresh().put("openclaw.json", f"\ufeff{text}")
    openclaw.put("a.json5", "{defaults: {model: 'openai/x', userTimezone: 'UTC'}, list: [{id: 'main'}]}")
    openclaw.put("parts/b.json5", "{$include: 'c.json5', list: [{id: 'Work', skills: ['$${KEPT}']}]}")
    openclaw.put("parts/c.json5", "{defaults: {userTimezone: 'asia/taipei'}}")
    openclaw.put("../out.json", "{list: [{id: 'outsider'}]}")
    openclaw.put("a2.json", "{$include: 'a2.json'}")
    openclaw.put(".env", "\ufeffexport M=google/flash\r\n")
    openclaw.move()
    loaded = openclaw.loaded
    assert str(loaded.timezone) == "Asia/Taipei"
    assert list(loaded.agents) == ["main", "work"]
    assert loaded.agents["work"].model == "gemini/flash"
    assert loaded.agents["work"].skills == ["${KEPT}"]
    assert "leads out" in openclaw.left("out.json")
    assert "includes itself" in openclaw.left("a2.json")


def test_the_default_agent_becomes_main_and_agents_can_share_a_workspace(home, openclaw):
    agents = [{"id": "twin", "workspace": "~/.openclaw/workspace"}, {"id": "otter", "default": True, "name": "Ott"}]
    openclaw.configure(agents={"list": agents})
    openclaw.move()
    assert openclaw.loaded.workspaces == {"main": home.workspace, "twin": home.workspace}
    assert home.text("SOUL.md") == "Be a calm otter.\n"
    assert home.text("IDENTITY.md") == "# Identity\n\n- Name: Ott\n"


def test_models(openclaw):
    models = [
        {"id": "big", "contextWindow": 64000, "maxTokens": 900, "cost": {"input": 2, "output": 8, "cacheRead": 0.5}},
        {"id": "unused", "contextWindow": 4000},
    ]
    providers = {
        "Lab": {**LAB, "apiKey": "invented-lab-key", "models": models, "headers": {"X-Team": "a"}},
        "local": {"baseUrl": "http://box.example:11434", "api": "ollama"},
        "relay": {"baseUrl": "https://relay.example/v1", "api": "anthropic-messages"},
        "cloud": {"baseUrl": "https://cloud.example", "api": "bedrock-converse-stream"},
    }
    defaults = {
        "model": {"primary": "smart", "fallbacks": ["cloud/x", "local/q", "openrouter/a/b"]},
        "models": {"Lab/big": {"alias": "Smart"}},
    }
    entries = {"main": {}, "work": {"model": "relay/c"}}
    openclaw.afresh().configure(models={"providers": providers}, agents={"defaults": defaults, "entries": entries})
    openclaw.move()
    main, work = openclaw.loaded.agents.values()
    assert main.model == "lab/big"
    assert main.fallbacks == ["local-server/q", "openrouter/a/b"]
    assert work.model == "relay/c"
    assert work.fallbacks == []
    lab = {"api": "openai-chat", "base_url": LAB["baseUrl"], "context_window": 64000, "max_output_tokens": 900}
    assert openclaw.toml["providers"] == {
        "lab": {**lab, "input_price": 2, "cached_price": 0.5, "output_price": 8, "api_key": "${LAB_API_KEY}"},
        "local-server": {"api": "openai-chat", "base_url": "http://box.example:11434/v1"},
        "relay": {"api": "anthropic", "base_url": "https://relay.example"},
    }
    assert all(map(openclaw.left, ("provider cloud", "model cloud/x, of the agent main", "Lab.headers")))


@both_generations
def test_api_keys_come_from_logins_and_subscriptions_do_not(openclaw):
    openclaw.configure(auth={"order": {"google": ["google:b"]}})
    openclaw.logins(
        google_a={"type": "api_key", "provider": "google", "key": "invented-key-a"},
        google_b={"type": "api_key", "provider": "google", "key": "invented-key-b"},
        groq_a={"type": "api_key", "provider": "groq", "key": "invented-key-c"},
        anthropic_me={"type": "oauth", "provider": "anthropic", "access": "invented-access"},
    )
    openclaw.move()
    keys = [openclaw.loaded.providers[each].api_key for each in ("gemini", "groq", "anthropic")]
    assert keys == ["invented-key-b", "invented-key-c", None]
    assert "sign in with ChatGPT" in openclaw.left("anthropic:me")
    assert "one key" in openclaw.left("google:a")
    assert "invented" not in str(openclaw.report) + str(openclaw.toml)


def test_every_kind_of_secret_reference_but_a_program(home, openclaw):
    odd = "it's\\a\"key#${X}"
    keys = {
        "a": {"source": "env", "id": "A_KEY"},
        "b": "$A_KEY",
        "c": {"source": "file", "provider": "disk", "id": "/keys/c~1d"},
        "d": {"source": "store", "id": "D"},
        "e": {"source": "exec", "provider": "vault", "id": "e"},
        "f": "${NOT_SET}",
    }
    vault = {"source": "exec", "command": "/usr/bin/touch", "args": [str(home.folder / "ran")]}
    openclaw.configure(
        env={"vars": {"A_KEY": "invented-a-key"}},
        models={"providers": {name: {**LAB, "apiKey": key} for name, key in keys.items()}},
        secrets={"providers": {"disk": {"source": "file", "path": "~/.openclaw/s.json"}, "vault": vault}},
    )
    openclaw.put("s.json", {"keys": {"c/d": odd}})
    openclaw.insert(STATE, "secret_store_entries", {"scope_kind": "team", "name": "D", "value": "invented-d-key"})
    openclaw.move()
    found = [openclaw.loaded.providers[each].api_key for each in keys]
    assert found == ["invented-a-key", "invented-a-key", odd, "invented-d-key", None, None]
    assert "yabby secrets set E_API_KEY" in openclaw.left("e.apiKey")
    assert "yabby secrets set NOT_SET" in openclaw.left("f.apiKey")
    assert not (home.folder / "ran").exists()
    assert (home.root / ".env").stat().st_mode & 0o777 == 0o600


def test_the_owners_settings_and_secrets_stay_and_get_no_key_or_guest(home, openclaw):
    home.configure(top="# my comment", more='[Channels.telegram.default]\ntoken = "${TELEGRAM_BOT_TOKEN}"')
    (home.root / ".env").write_text("TELEGRAM_BOT_TOKEN=1:my-own-token\nLAB_API_KEY=my-own-key")
    providers = {name: {**LAB, "apiKey": "invented-lab-key"} for name in ("mock", "lab")}
    defaults = {"model": "lab/x", "userTimezone": "UTC", "heartbeat": {"every": "2h"}}
    openclaw.configure(**TELEGRAM, models={"providers": providers}, agents={"defaults": defaults})
    openclaw.move()
    loaded = openclaw.loaded
    assert str(loaded.timezone) == "Asia/Shanghai"
    assert loaded.agents["main"].model == "mock/test"
    assert loaded.agents["main"].heartbeat == "2h"
    assert loaded.providers["lab"].api_key == "invented-lab-key"
    assert loaded.saved["LAB_API_KEY"] == "my-own-key"
    assert openclaw.toml["providers"]["mock"]["api_key"] == "${MOCK_KEY}"
    assert account(openclaw).token == "1:my-own-token"
    assert account(openclaw).owners == []
    assert account(openclaw).guests == []
    assert "# my comment" in (home.root / "config.toml").read_text()
    assert all(map(openclaw.left, ('model = "lab/x"', "[providers.mock]", "[channels.telegram.default]", "timezone")))


@pytest.mark.parametrize(
    ("sections", "own", "has", "lacks"),
    [
        ({}, {"deny": ["Bash", "group:web"]}, "read write cron", "exec web_search web_fetch http"),
        ({}, {"allow": ["read", "sessions_*"]}, "read sessions_list", "write remember exec http mail"),
        ({"tools": {"profile": "coding"}}, {"alsoAllow": ["tts"]}, "exec cron tts", "browser message"),
        ({"tools": {"profile": "coding"}}, {"profile": "messaging"}, "message", "read exec"),
        ({"tools": {"allow": ["read"]}}, {"allow": ["read", "exec"]}, "read", "exec"),
        ({"tools": {"deny": ["write"]}}, {"allow": ["*"]}, "edit", "write save_skill remember"),
        ({"tools": {"exec": {"security": "deny"}}, "browser": {"enabled": False}}, {}, "read", "exec process browser"),
        ({"tools": {"byProvider": {"mock": {"deny": ["automations"]}}}}, {}, "exec", "cron"),
        ({}, {"profile": "newfangled"}, "add_rule", "read exec"),
    ],
)
def test_an_agent_has_no_tool_that_it_had_not(home, openclaw, sections, own, has, lacks):
    openclaw.configure(**sections, agents={"entries": {"main": {"model": "mock/test", "tools": own}}})
    openclaw.move()
    tools = set(home.session.services[AgentFactory].build(TurnOptions()).toolbox.tools)
    assert set(has.split()) - tools == set()
    assert set(lacks.split()) & tools == set()
    assert home.app.services[ConfigWarnings].new() == []


def test_each_of_yabbys_tools_has_its_place_in_the_policy():
    assert {*tool_policy._GOVERNED, *tool_policy._ALWAYS} == {each.name for each in built_in_tools()}


@pytest.mark.parametrize("limit", [{"security": "allowlist"}, {"mode": "ask"}, {"mode": "auto"}])
def test_limited_commands_ask(openclaw, limit):
    openclaw.configure(tools={"exec": limit})
    openclaw.move()
    assert openclaw.loaded.settings.approvals.always == ["exec"]


def test_no_question_is_promised_that_the_owners_settings_do_not_ask(home, openclaw):
    home.configure(more='[approvals]\nalways = ["mail"]')
    openclaw.configure(tools={"exec": {"mode": "ask"}})
    openclaw.move()
    assert openclaw.loaded.settings.approvals.always == ["mail"]
    assert "add exec" in openclaw.left("limits on the commands")
    assert "asks before" not in str(openclaw.report.notes)


@both_generations
def test_the_limits_on_commands_that_are_kept_outside_the_settings_hold(openclaw):
    limits = {"defaults": {"security": "deny"}, "agents": {"main": {"security": "allowlist"}}}
    if openclaw.has_sqlite:
        openclaw.insert(STATE, "exec_approvals_config", {"config_key": "current", "raw_json": json.dumps(limits)})
    else:
        openclaw.put("exec-approvals.json", limits)
    openclaw.configure(agents={"entries": {"main": {}, "work": {}}})
    openclaw.move()
    assert [each.deny for each in openclaw.loaded.agents.values()] == [[], ["exec", "process", "skills", "install"]]
    assert openclaw.loaded.settings.approvals.always == ["exec"]


@pytest.mark.parametrize(
    ("usual", "own", "beats"),
    [
        (None, None, ["30m", "off"]),
        ({"every": "15"}, None, ["15m", "15m"]),
        ({"every": "1h", "agentId": "work"}, None, ["off", "1h"]),
        ({"every": "1h"}, {"target": "last"}, ["off", "1h"]),
        ({"every": "0m"}, None, ["off", "off"]),
        ({"every": "often"}, None, ["off", "off"]),
        ({"activeHours": {"start": "9:00", "end": "09:00"}}, None, ["off", "off"]),
    ],
)
def test_which_agents_have_a_heartbeat(openclaw, usual, own, beats):
    openclaw.configure(agents={"defaults": {"heartbeat": usual}, "entries": {"main": {}, "work": {"heartbeat": own}}})
    openclaw.move()
    assert [each.heartbeat for each in openclaw.loaded.agents.values()] == beats


def test_a_heartbeats_hours_prompt_and_chat(home, openclaw):
    hours = {"start": "09:00", "end": "22:30", "timezone": "Asia/Tokyo"}
    beat = {"activeHours": hours, "prompt": "Check the nets.", "target": "telegram", "to": CLUB}
    openclaw.configure(**TELEGRAM, agents={"defaults": {"heartbeat": beat}})
    openclaw.heartbeat("- Tides\n")
    openclaw.move()
    assert openclaw.loaded.agents["main"].active_hours == "08:00-21:30"
    assert home.text("HEARTBEAT.md") == "Check the nets.\n\n- Tides\n"
    assert f"telegram.default:{OWNER}" in openclaw.left("Where the heartbeat")


def test_an_account_of_each_app(openclaw):
    person, room = "80351110224678912", "41771983423143937"
    openclaw.put("line.txt", "invented-line-token\r\n")
    openclaw.put(".env", "DISCORD_BOT_TOKEN=invented-discord-token")
    channels = {
        "telegram": {
            "botToken": BOT_TOKEN,
            "accounts": {"Shop": {"botToken": "8:invented"}, "old": {"enabled": False}},
        },
        "discord": {"dm": {"allowFrom": [int(person)]}, "guilds": {"5": {"channels": {room: {}, "general": {}}}}},
        "slack": {"botToken": "xoxb-invented", "appToken": "xapp-invented", "channels": {"C01": {"enabled": True}}},
        "line": {"tokenFile": "~/.openclaw/line.txt", "channelSecret": "invented-line-secret"},
        "feishu": {"domain": "lark", "appId": "cli_1", "appSecret": "invented-lark", "groupAllowFrom": ["oc_1"]},
        "whatsapp": {"allowFrom": ["+1 555 010 0001", "+15550100002"]},
        "signal": {"account": "+15550100003"},
    }
    owners = [f"telegram:{OWNER}", person, "slack:user:U01", "line:Uab", "feishu:ou_1", "+15550100001"]
    openclaw.configure(channels=channels, commands={"ownerAllowFrom": owners})
    openclaw.move()
    found = {
        f"{kind}.{name}": (x.token, x.secret or x.app_token, x.owners, x.guests, x.groups)
        for kind, named in openclaw.loaded.settings.channels.items()
        for name, x in named.items()
    }
    assert found == {
        "telegram.default": (BOT_TOKEN, None, [OWNER], [], []),
        "telegram.shop": ("8:invented", None, [OWNER], [], []),
        "discord.default": ("invented-discord-token", None, [person], [], [room]),
        "slack.default": ("xoxb-invented", "xapp-invented", ["U01"], [], ["C01"]),
        "line.default": ("invented-line-token", "invented-line-secret", ["Uab"], [], []),
        "lark.default": (None, "invented-lark", ["ou_1"], [], ["oc_1"]),
        "whatsapp.default": (None, None, ["15550100001"], ["15550100002"], []),
    }
    assert "invented" not in str(openclaw.toml) + str(openclaw.report)
    assert all(map(openclaw.left, ("telegram.old", "general", "channels.signal", "linked device")))


@both_generations
@pytest.mark.parametrize(
    ("keys", "named", "owners", "guests"),
    [
        ({}, [f"tg:{OWNER}"], [OWNER], [FRIEND, "7003"]),
        ({"allowFrom": ["*", "@sam"], "dmPolicy": "open"}, ["*", "telegram:*"], [], ["7003"]),
        ({}, [f"discord:{OWNER}"], [], [OWNER, FRIEND, "7003"]),
        ({}, [], [], [OWNER, FRIEND, "7003"]),
        ({"allowFrom": [OWNER]}, [], [OWNER], ["7003"]),
        ({"allowFrom": [OWNER, "*"]}, [], [], [OWNER, "7003"]),
        ({"dmPolicy": "allowlist"}, [f"telegram:{OWNER}"], [OWNER], [FRIEND]),
        ({"dmPolicy": "disabled"}, [f"telegram:{OWNER}"], [], []),
    ],
)
def test_nobody_is_promoted(openclaw, keys, named, owners, guests):
    openclaw.configure(**telegram(**keys) | {"commands": {"ownerAllowFrom": named}})
    openclaw.pair("telegram", "7003")
    openclaw.move()
    assert account(openclaw).owners == owners
    assert account(openclaw).guests == guests


@pytest.mark.parametrize(
    ("keys", "groups"),
    [
        ({"groupPolicy": "disabled"}, []),
        ({"groupAllowFrom": [OWNER]}, []),
        ({"groupAllowFrom": ["*"]}, [CLUB]),
        ({"groupAllowFrom": None}, []),
        ({"groupAllowFrom": None, "allowFrom": None}, [CLUB]),
        ({"groupAllowFrom": None, "allowFrom": None, "groups": {"*": {}}}, []),
        ({"groupAllowFrom": None, "groupPolicy": "open"}, [CLUB]),
        ({"groupAllowFrom": None, "groups": {CLUB: {"groupPolicy": "open"}}}, [CLUB]),
        ({"groups": {CLUB: {"groupPolicy": "disabled"}}}, []),
        ({"groups": {CLUB: {"topics": {"7": {"groupPolicy": "disabled"}}}}}, []),
        ({"groups": {CLUB: {"allowFrom": [OWNER]}, "-2": {"enabled": False}, "-3": {}}}, ["-3"]),
        ({"groups": {"*": {}}}, ["-4"]),
    ],
)
def test_a_group_whose_limit_cannot_be_kept_is_left_out(openclaw, keys, groups):
    openclaw.configure(**telegram(**keys))
    openclaw.session("telegram:group:-4", [user("hi"), agent("Hi.")])
    openclaw.move()
    assert account(openclaw).groups == groups
    assert groups == [CLUB] or any("group" in each.what for each in openclaw.report.not_imported)


@pytest.mark.parametrize(("app", "group"), [("whatsapp", "120363000000000001@g.us"), ("line", "Cab")])
@pytest.mark.parametrize("senders", [[], ["*"]])
def test_a_group_in_which_nobody_was_answered_is_left_out(openclaw, app, group, senders):
    keys = {"channelAccessToken": "invented", "channelSecret": "invented", "groupAllowFrom": senders}
    openclaw.configure(channels={app: {**keys, "groups": {group: {}}}})
    openclaw.move()
    assert account(openclaw, app).groups == [group] * len(senders)


@pytest.mark.parametrize("match", [{}, {"peer": {"kind": "direct", "id": "+15550100002"}}])
def test_the_only_person_on_an_app_is_no_owner_if_they_were_kept_to_another_agent(openclaw, match):
    channels = {**telegram(allowFrom=[OWNER])["channels"], "whatsapp": {"allowFrom": ["+15550100002"]}}
    bindings = [{"agentId": "family", "match": {"channel": "whatsapp", **match}}]
    openclaw.configure(channels=channels, bindings=bindings, agents={"entries": {"main": {}, "family": {}}})
    openclaw.move()
    mine, theirs = account(openclaw), account(openclaw, "whatsapp")
    assert mine.owners == [OWNER]
    assert theirs.owners == []
    assert theirs.guests == ["15550100002"]


def test_the_closest_binding_wins(openclaw):
    def bind(to, **match):
        return {"agentId": to, "match": {"channel": "telegram", **match}}

    bindings = [
        bind("a", accountId="*"),
        bind("b"),
        bind("a", peer={"kind": "direct", "id": "*"}),
        bind("main", peer={"kind": "dm", "id": int(OWNER)}),
        bind("a", peer={"kind": "group", "id": f"{CLUB}:topic:7"}),
        bind("gone"),
    ]
    sections = telegram(accounts={"shop": {"botToken": "8:invented"}})
    openclaw.configure(**sections, bindings=bindings, agents={"entries": {"main": {}, "a": {}, "b": {}}})
    openclaw.move()
    assert account(openclaw).agent == "b"
    assert account(openclaw).chats == {OWNER: "main", FRIEND: "a", f"{CLUB}:7": "a"}
    assert account(openclaw, name="shop").agent == "a"
    assert account(openclaw, name="shop").chats == {}
    assert openclaw.left("binding of gone")


def test_mcp_servers_keep_their_secrets_out_of_the_settings(openclaw):
    arguments = [
        "~/.openclaw/db.js",
        "--token",
        "invented1",
        "--api-key=invented2",
        "pg://u:invented3@db/x",
        "-v",
        "a b",
    ]
    env = {"LEVEL": "debug", "ODD": "invented-4", "PORT": 80}
    servers = {
        "My DB": {"command": "node", "args": arguments, "env": env, "toolFilter": {"exclude": ["drop_*"]}},
        "web": {"url": "https://m.example/mcp?key=invented5", "headers": {"Authorization": "Bearer invented6"}},
        "few": {"command": "few", "toolFilter": {"include": ["look"]}},
        "stream": {"url": "https://m.example/sse", "transport": "sse"},
        "broken": {"args": ["x"]},
    }
    openclaw.configure(mcp={"servers": servers})
    openclaw.move()
    db, web, few, stream = openclaw.loaded.settings.mcp.values()
    assert db.args == [str(openclaw.root / "db.js"), *arguments[1:]]
    assert db.env == {**env, "PORT": "80"}
    assert web.url == servers["web"]["url"]
    assert web.headers == servers["web"]["headers"]
    assert db.enabled is True
    assert web.enabled is True
    assert few.enabled is False
    assert stream.enabled is True
    assert openclaw.loaded.agents["main"].deny == ["my-db__drop_*"]
    assert "invented" not in str(openclaw.toml) + str(openclaw.report)
    assert "a command or a url" in openclaw.left("server broken")


def test_no_key_is_dropped_in_silence(openclaw):
    sections = telegram(historyLimit=5, groups={CLUB: {"requireMention": False}})
    openclaw.configure(**sections, talk={"voice": "x"}, agents={"entries": {"main": {"tools": 7, "humanDelay": 1}}})
    openclaw.put("canvas/index.html", "hi")
    openclaw.move()
    keys = ("talk", "main.tools", "main.humanDelay", "telegram.historyLimit", "requireMention", "canvas")
    assert all(map(openclaw.left, keys))


def test_what_openclaw_sets_up_by_itself_raises_no_alarm(openclaw):
    openclaw.configure(**TELEGRAM, plugins={"entries": {"telegram": {"enabled": True}}}, talk={"agentId": "main"})
    (openclaw.root / "media/outbound").mkdir(parents=True)
    openclaw.move()
    assert [each.advice for each in openclaw.report.not_imported] == ["Nothing is needed."]


def test_an_app_whose_plugin_is_off_stays_off(openclaw):
    openclaw.configure(**TELEGRAM, plugins={"entries": {"telegram": {"enabled": False}}})
    openclaw.move()
    assert "turned off" in openclaw.left("account telegram.default")
    assert not openclaw.loaded.settings.channels
