"""`yabby setup`."""

import re
import subprocess
import tomllib

import pexpect
import pytest

from support.homes import KEY, YABBY
from support.model_apis.base import error
from support.polling import until
from support.servers.telegram_api import OWNER, STRANGER, TOKEN


@pytest.mark.slow
def test_setup_tries_each_answer_and_saves_only_what_works(gateway_process):
    settings = gateway_process.root / "config.toml"
    settings.write_text(
        f'# mine\n[gateway]\nport = 0\n[channels.telegram.default]\napi_base = "{gateway_process.telegram.url}"\n'
    )
    answers = [
        "other",
        gateway_process.server.url,
        "a-wrong-key-0123",
        "test",
        "y",
        "other",
        gateway_process.server.url,
        KEY,
        "test",
    ]
    answers += ["Mars", "", "UTC+8", "Asia/Taipei", "台北", "42:a-wrong-token", "", f" {TOKEN} ", ""]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([YABBY, "setup"], env=gateway_process.environment, **pipes) as wizard:
        wizard.stdin.write("\r\n".join(answers) + "\r\n")
        wizard.stdin.close()
        said = ""
        while "this number" not in said and (line := wizard.stdout.readline()):
            said += line
        gateway_process.telegram.say("12345678", STRANGER)
        gateway_process.telegram.say(said.split()[-1])
        said += wizard.stdout.read()
    assert wizard.returncode == 0
    assert len(re.findall("✗", said)) == 4
    assert "Asia/Taipei" in said
    assert "That is @yabby_bot" in said
    assert not any(each in said + settings.read_text() for each in (KEY, TOKEN, "a-wrong"))
    assert tomllib.loads(settings.read_text())["channels"]["telegram"]["default"]["owners"] == [str(OWNER)]

    gateway_process.serve()
    gateway_process.telegram.say("hello")
    until(lambda: gateway_process.telegram.shown() == ["yabby knows you as its owner.", "OK."])
    assert gateway_process.server.requests[-1]["messages"][-1]["content"][-12:] == "+0800]\nhello"
    assert settings.read_text()[:6] == "# mine"


def test_setup_that_is_cut_short_keeps_what_was_there(cli_home):
    before = (cli_home.root / "config.toml").read_text()
    done = cli_home.run("setup", stdin=b"mock\n")
    assert done.returncode == 1
    assert "cut short" in done.stderr
    assert (cli_home.root / "config.toml").read_text() == before


def test_setup_names_the_steps_that_were_given_up(cli_home):
    done = cli_home.run("setup", stdin=b"99\nn\nBeijing\n\n")
    assert done.returncode == 1
    assert "Not set up: Model." in done.stderr
    assert "Asia/Shanghai" in done.stdout


def test_setup_takes_kimi_lists_its_models_and_keeps_the_key_after_a_wrong_model(cli_home):
    cli_home.environment["MOONSHOT_BASE_URL"] = cli_home.server.url
    cli_home.server.models = ["kimi-k3", "kimi-k3-turbo", "moonshot-v1"]
    cli_home.server.script(error(404, "No such model"))
    answers = ["Kimi", KEY, "turbo", "y", "", "", "", "", ""]
    done = cli_home.run("setup", stdin="\n".join([*answers, ""]).encode())
    assert done.returncode == 0
    assert "3. moonshot-v1" in done.stdout
    assert "✓ moonshot/kimi-k3-turbo answers." in done.stdout
    assert f"MOONSHOT_API_KEY={KEY}" in (cli_home.root / ".env").read_text().replace('"', "").replace("'", "")
    assert "`yabby open`" in done.stdout.splitlines()[-1]


def test_a_key_that_was_typed_for_one_host_is_not_sent_to_another(cli_home):
    url = cli_home.server.url
    cli_home.server.script(error(404, "No such model"))
    answers = ["other", url, KEY, "test", "y", "", url.replace("127.0.0.1", "localhost"), "", "", "n"]
    cli_home.run("setup", stdin="\n".join([*answers, ""]).encode())
    assert cli_home.server.keys_seen == [KEY, "none"]


def test_setup_offers_a_server_that_is_running_and_asks_for_no_key(cli_home):
    (cli_home.root / "config.toml").write_text("")
    cli_home.environment["VLLM_BASE_URL"] = cli_home.server.url
    cli_home.server.key, cli_home.server.models = None, ["Qwen/Qwen3-8B"]
    done = cli_home.run("setup", stdin=b"\n" * 8)
    assert "vllm (it is running now, with Qwen/Qwen3-8B)" in done.stdout
    assert "✓ vllm/Qwen/Qwen3-8B answers." in done.stdout
    assert "API key" not in done.stdout


def test_setup_shows_the_link_for_chatgpt_and_takes_a_pasted_refusal(cli_home):
    setup = pexpect.spawn(YABBY, ["setup"], env=cli_home.environment, encoding="utf-8", timeout=60)
    setup.expect("Which provider")
    setup.sendline("ChatGPT")
    setup.expect(r"https://auth.openai.com/\S+&state=([\w-]+)&")
    setup.sendline(f"http://127.0.0.1:1455/auth/callback?error=access_denied&state={setup.match[1]}")
    setup.expect("was not allowed")
    setup.sendline("y")
    setup.expect("Which provider")  # the sign-in no longer reads what is typed
    setup.close()
    assert not (cli_home.root / "sign-ins/chatgpt.json").exists()
