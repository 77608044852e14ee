"""Fault 37: secrets stay out of prompts and the journal, and masking changes no command or file."""

import json

import pytest

from homes import KEY, require_sandbox
from yabby.core.secrets import Secrets
from yabby.testing import calls

BOT = "42:example-bot-token"


@pytest.mark.parametrize("secret", [KEY, BOT, "kept-in-dot-env"])
async def test_a_secret_is_masked_wherever_it_turns_up(home, secret):
    (home.root / ".env").write_text("ANYTHING=kept-in-dot-env\n")
    home.configure(more=f'[channels.telegram.default]\ntoken = "{BOT}"')
    home.put("log.txt", f"POST https://example.org/bot{secret}/getMe failed")
    assert (await home.use("read", path="log.txt")).startswith("POST https://example.org/bot[hidden secret ")
    await home.say(f"my key is {secret}")
    assert secret not in home.prompt() + home.everything_stored()


async def test_masking_alters_no_command_and_no_written_file(home):
    require_sandbox()
    await home.use("write", path="written", content=f"key={KEY} sk-looks-like-a-key-0123456789")
    await home.use("exec", command=f"echo {KEY} > echoed")
    assert home.text("written") == f"key={KEY} sk-looks-like-a-key-0123456789"
    assert home.text("echoed") == f"{KEY}\n"
    assert KEY not in home.everything_stored()


async def test_a_mask_is_never_written_over_the_real_secret(home):
    home.put("app.ini", f"key={KEY}\nport=1\n")
    seen = await home.use("read", path="app.ini")
    assert "Not run" in await home.use("write", path="app.ini", content=seen.replace("port=1", "port=2"))
    await home.use("edit", path="app.ini", old_text="port=1", new_text="port=2")
    assert home.text("app.ini") == f"key={KEY}\nport=2\n"


async def test_an_approval_shows_no_secret(home):
    home.model.script(calls("exec", command=f"echo {KEY}", host=True))
    assert KEY not in (await home.say("go")).notices[0] + home.everything_stored()


async def test_a_variable_that_only_names_a_setting_is_no_secret(home):
    (home.root / ".env").write_text("MODEL=mock/spare\nOLLAMA_BASE_URL=http://127.0.0.1:9/v1\n")
    home.configure(model="${MODEL}")
    await home.say("is http://127.0.0.1:9/v1 up?")
    assert home.spare.requests[0].messages[0].text.endswith("is http://127.0.0.1:9/v1 up?")


async def test_a_secret_that_is_also_a_word_of_the_format_breaks_nothing(home):
    (home.root / ".env").write_text("A=untrusted\nB=undoable\nC=mock/test\nD=instructions\nE=old_text\n")
    await home.use("write", path="a", content="x")
    assert await home.use("read", path="a") == "x"
    assert home.model.requests[0].system == home.model.requests[-1].system


def test_spellings_and_overlaps():
    secrets = Secrets({"A": 'with"quote', "B": "prefix-1234", "C": "prefix-1234-longer", "D": "none"})
    assert secrets.mask(json.dumps('with"quote')) == '"[hidden secret A]"'
    assert secrets.mask("prefix-1234-longer, none") == "[hidden secret C], none"
