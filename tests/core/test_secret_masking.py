"""Fault 37: secrets stay out of prompts and the journal, and masking changes no command or file."""

import json

import pytest

from support.homes import KEY
from support.skips import require_sandbox
from yabby.core.secrets import Secrets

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


async def test_a_call_that_holds_a_secret_is_not_kept_for_approval(home):
    assert "holds a secret" in await home.use("exec", command=f"echo {KEY}", host=True)
    assert KEY not in home.everything_stored()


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
    secrets = Secrets({"A": 'with"quote', "B": "prefix-1234", "C": "prefix-1234-longer", "D": "none"}.items())
    assert secrets.mask(json.dumps('with"quote')) == '"[hidden secret A]"'
    assert secrets.mask("prefix-1234-longer, none") == "[hidden secret C], none"


async def test_a_saved_secret_is_masked_although_the_environment_overrides_it(home):
    (home.root / ".env").write_text("MOCK_KEY=the-saved-one-0123\n")
    home.put("a", f"the-saved-one-0123 {KEY}")
    assert await home.use("read", path="a") == "[hidden secret MOCK_KEY] [hidden secret MOCK_KEY]"


async def test_no_part_of_a_secret_survives_a_cut(home):
    require_sandbox()
    home.put("line", "x" * (32_000 - 20) + KEY)
    home.put("near", "x" * 180 + KEY)
    await home.use("read", path="line")
    await home.use("edit", path="near", old_text="x" * 180 + "y", new_text="")
    await home.use("exec", command="tail -c +21335 line; yes | head -50000")
    assert KEY[:12] not in home.prompt()


def test_a_streamed_secret_is_held_back_until_it_can_be_masked():
    secrets, shown, held = Secrets([("K", KEY)]), "", ""
    for character in f"an example: {KEY}. e":
        more, held = secrets.mask_stream(held + character)
        shown += more
    assert shown == "an example: [hidden secret K]. "
    assert held == "e"
