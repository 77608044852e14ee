"""Loading and validating config.toml and .env."""

import pytest

from yabby.config import loader
from yabby.config.home import Home
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import UsageError
from yabby.models import catalog

CLEAN = """timezone = "America/New_York"

[providers.mine]
api = "anthropic"
base_url = "http://127.0.0.1:9000"
api_key = "${MY_KEY}"
context_window = 64000

[agents.main]
model = "mine/Some-Model"
fallbacks = ["ollama/small"]
"""


@pytest.fixture
def load(tmp_path):
    def load(toml="", env="", **environment):
        for name, content in (("config.toml", toml), (".env", env)):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return loader.load(Home(tmp_path, tmp_path), environment)

    return load


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n\t"),
        CLEAN.replace("[agents.main]", "[Agents.Main]").replace("model =", "MODEL =").replace("base_url", "Base-URL"),
        CLEAN.replace("America/New_York", "america/new york").replace('"anthropic"', '" Anthropic "'),
        CLEAN.replace("64000", '"64000"').replace('["ollama/small"]', '"ollama/small"'),
    ],
)
def test_config_as_people_type_it(load, text):
    typed, clean = load(text, MY_KEY="k"), load(CLEAN, MY_KEY="k")
    assert typed.settings == clean.settings
    assert typed.warnings == ()
    assert str(typed.timezone) == "America/New_York"
    assert typed.providers["mine"].context_window == 64000


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMY_KEY=a$b#c\r\n",
        "# note\n\nexport MY_KEY = 'a$b#c'  # mine",
        'OTHER=1\rmy_key="a$b#c "\r',
    ],
)
def test_dot_env_as_people_type_it(load, text):
    loaded = load(CLEAN, text)
    assert loaded.providers["mine"].api_key == "a$b#c"
    assert loaded.warnings == ()


def test_the_environment_comes_before_dot_env(load):
    assert load(CLEAN, "MY_KEY=saved", MY_KEY="given").providers["mine"].api_key == "given"


def test_a_bad_line_of_dot_env_is_named_but_not_quoted(load):
    loaded = load(CLEAN, "\n\nOPENAI_API_KEY: sk-secret\nMY_KEY=one\nMY_KEY=two\nsk-secret")
    assert [each.partition(".env, ")[2][:15] for each in loaded.warnings] == [
        "line 3 is ignor",
        "line 5 sets MY_",
        "line 6 is ignor",
    ]
    assert "sk-secret" not in "".join(loaded.warnings)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ('[agents.main]\nhearbeat = "1m"', "agents.main.hearbeat is ignored. Did you mean agents.main.heartbeat?"),
        ('[providers.openai]\nbaseUrl = "x"', "Did you mean providers.openai.base_url?"),
        ('[agent.main]\nmodel = "x"', "Did you mean agents?"),
        ('model = "openai/x"', "It belongs under [agents.main]."),
        ('[gateway]\ntimezone = "UTC"', "It belongs at the top"),
        ("[web]\nretired_long_ago = true", "web.retired_long_ago is ignored. The keys here are allow_private, search"),
        ('[gateway]\ntoken = "${UNSET}"', "gateway.token needs UNSET"),
    ],
)
def test_fault_35_a_key_that_is_not_understood_is_only_a_warning(load, text, warning):
    [given] = load(text).warnings
    assert warning in given


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[agents.main\n", "line 1"),
        ("timezone = “UTC”", "curly quotes"),
        ("```toml\n```", "Remove the ```"),
        ("timezone = UTC", "double quotes"),
        ('timezone = "Taipei"', "'Asia/Taipei'"),
        ('[agents.main]\nmax_steps = "many"', "agents.main.max_steps"),
        ("[agents.main]\nmax_steps = true", "agents.main.max_steps"),
        ("[agents.main]\nmax_cost = nan", "agents.main.max_cost"),
        ('[agents.main]\nmodel = "antropic/x"', "Did you mean anthropic?"),
        ('[agents.main]\nmodel = "${UNSET}"', "needs UNSET"),
        ('[agents.main]\nmodel = "openai/a"\nModel = "openai/b"', "set twice"),
        ('[agents."../x"]', "letters, digits"),
        ('[agents.main]\nworkspace = ".."', "holds yabby's home"),
        ("[providers.mine]", "needs a base_url"),
        ('[providers.mine]\nbase_url = "localhost:1"', "http://"),
        ('[providers.openai]\napi_key = "“sk-1”"', "curly quote"),
        ("a = " + "[" * 5000, "nested"),
        (b"\0\1\2\xff", "not text"),
        ("#" * 1_000_001, "larger than"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_setting_that_cannot_be_used_is_named(load, text, cause):
    with pytest.raises(UsageError) as refusal:
        load(text)
    assert "config.toml" in str(refusal.value)
    assert cause in str(refusal.value)


def test_a_key_picks_the_default_model(load):
    assert catalog.default(load(env="OPENAI_API_KEY=").providers) == "local/default"
    assert catalog.default(load(env="GOOGLE_API_KEY=k").providers) == "gemini/gemini-3.8-flash"
    assert catalog.default(load(env="KIMI_API_KEY=k", ANTHROPIC_API_KEY="k").providers).startswith("anthropic/")


async def test_fault_35_a_broken_edit_keeps_the_last_good_settings_and_says_so_once(home):
    await home.say("one")
    (home.root / "config.toml").write_text("[agents.main\n")
    turn = await home.say("two")
    assert turn.reply == "OK."
    assert "The last good settings stay in use" in turn.notices[0]
    assert (await home.say("three")).notices == []

    home.configure(model="mock/spare")
    await home.say("four")
    assert len(home.model.requests) == 3
    assert len(home.spare.requests) == 1


async def test_a_model_without_its_key_says_where_the_key_goes(home):
    assert "Add ANTHROPIC_API_KEY=" in (await home.say("hi", model="anthropic")).notices[-1]


@pytest.mark.slow
def test_fault_35_saving_a_setting_expands_nothing_and_keeps_comments(cli_home):
    cli_home.configure(top="# my note", agent="Max_Steps = 5")
    path = cli_home.root / "config.toml"
    before = path.read_text()
    assert cli_home.run("config", "set", "agents.main.max_steps", "7").returncode == 0
    assert path.read_text() == before.replace("Max_Steps = 5", "Max_Steps = 7")
    assert "${MOCK_KEY}" in before

    for key, value in [("agents.main.max_steps", "many"), ("agents.main.hearbeat", "1m"), ("timezone.x", "1")]:
        assert cli_home.run("config", "set", key, value).returncode == 2
    assert cli_home.run("config", "set", "agents.work.fallbacks", '["mock/a"]').returncode == 0
    shown = cli_home.json("config", "show")
    assert shown["agents"]["main"]["max_steps"] == 7
    assert shown["agents"]["work"]["fallbacks"] == ["mock/a"]
    assert shown["providers"]["mock"]["api_key"] == "[hidden]"


def test_ids_and_origins_are_taken_as_people_type_them(home):
    home.configure(
        more='[gateway]\nallow_origins = ["My.Example", "https://b.example:443/chat"]\n'
        '[channels.telegram.default]\nowners = "１００１， 1002"\nguests = ["@sam"]\ngroups = [500]'
    )
    settings = home.app.config.current.settings
    assert settings.gateway.allow_origins == ["https://my.example", "https://b.example"]
    assert settings.channels["telegram"]["default"].owners == ["1001", "1002"]
    assert [each.partition(" has ")[2][:6] for each in home.app.services[ConfigWarnings].new()] == ["'@sam'", "'500',"]
    home.configure(more='[channels.telegram]\ntoken = "x"\nowners = [1]')
    assert "like [channels.telegram.default]" in home.app.services[ConfigWarnings].new()[0]
