"""The embedded model: its download against a loopback hub, its short prompt, and a real run."""

import hashlib
import json
import os
import re

import pytest

from support.gateway_homes import gateway_table
from support.homes import shared_cache
from support.polling import soon
from support.servers.loopback_server import LoopbackServer, RawResponse
from support.skill_files import put_skill
from support.web_app import logged_in
from yabby.core.errors import YabbyError
from yabby.core.values import Call, Words
from yabby.models.local import grammar, hub, short_prompt
from yabby.testing import calls, says

QWEN, SMOL, WEIGHTS = hub.DEFAULTS
FILE = b"GGUF" + bytes(3_000_000)


class Hub(LoopbackServer):
    def __init__(self, repos):
        super().__init__()
        self.repos, self.downloads, self.status = repos, [], 403

    def answer(self, path, headers, body):
        repo, file = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/?]+)(?:/resolve/\w+/([^?]+))?.*", path).groups()
        if repo not in self.repos:
            return RawResponse(b"{}", self.status)
        if not file:
            return RawResponse(
                json.dumps({"id": repo, "siblings": [{"rfilename": x} for x in self.repos[repo]]}).encode()
            )
        self.downloads.append(file)
        content = self.repos[repo][file]
        return RawResponse(content, 200, {"X-Repo-Commit": "a" * 40, "ETag": hashlib.sha256(content).hexdigest()})


@pytest.fixture
def keyless_home(cli_home, serve):
    (cli_home.root / "config.toml").unlink()
    cli_home.hub = serve(Hub({}))
    cli_home.environment["HF_ENDPOINT"] = cli_home.hub.url
    return cli_home


def test_with_no_key_it_says_what_it_fetches_and_why_and_only_once(keyless_home):
    keyless_home.hub.repos[SMOL] = {"smol-q8_0.gguf": FILE, "smol-q4_k_m.gguf": FILE}
    done = keyless_home.run("agent", "-m", "hello")
    told = ["for trying yabby out", "ANTHROPIC_API_KEY", f"not serve {QWEN} (HTTP 403)", f"{SMOL} (3 MB)", "100%"]
    places = [done.stderr.index(each) for each in told]
    assert places == sorted(places)
    assert set(keyless_home.hub.downloads) == {"smol-q4_k_m.gguf"}
    [downloaded] = (keyless_home.folder / "cache").rglob("*.gguf")
    assert downloaded.read_bytes() == FILE
    assert list(keyless_home.root.rglob("*.gguf")) == []
    assert done.returncode == 1
    assert "llama.cpp" in done.stderr  # what this hub serves is no real model

    keyless_home.hub.repos.clear()
    [notice] = keyless_home.json("agent", "-m", "hello")["notices"]
    assert "llama.cpp" in notice


def test_a_hub_that_is_only_down_does_not_cost_the_better_model(keyless_home):
    keyless_home.hub.status, keyless_home.hub.repos[SMOL] = 400, {"smol-q4_k_m.gguf": FILE}
    assert f"HTTP 400 for {QWEN}" in keyless_home.run("agent", "-m", "hello").stderr
    assert keyless_home.hub.downloads == []


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("local/some/thing", "does not serve some/thing"),
        ("local/other/weights", "can convert only SmolLM2"),
        ("local/nonsense", "neither a path"),
        ("~/missing.gguf", "there is no file"),
        ("local/~/home/workspace/SOUL.md", "not a GGUF file"),
    ],
)
def test_a_model_that_cannot_be_had_is_named(keyless_home, model, cause):
    files = dict.fromkeys(["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"], b"{}")
    keyless_home.hub.repos["other/weights"] = files
    turn = keyless_home.json("agent", "-m", "hello", "--model", model)
    assert turn["status"] == "failed", turn
    assert cause in turn["notices"][-1], turn
    assert "model.safetensors" not in keyless_home.hub.downloads


def test_choosing_among_a_repositorys_files():
    split = ["Q8/m-Q8_0-00001-of-00002.gguf", "Q8/m-Q8_0-00002-of-00002.gguf"]
    listing = ["README.md", "mmproj-Q4_K_M.gguf", "m-IQ4_0.gguf", "m.Q4_K_M.gguf", *split]
    assert hub.choose_gguf("r", listing, None) == ["m.Q4_K_M.gguf"]
    assert hub.choose_gguf("r", listing, "q8_0") == hub.choose_gguf("r", listing, split[0]) == split
    assert hub.choose_gguf("r", listing, "m-IQ4_0.gguf") == ["m-IQ4_0.gguf"]
    with pytest.raises(YabbyError, match="has no Q4_0"):
        hub.choose_gguf("r", listing, "Q4_0")


async def test_a_small_model_gets_a_skills_steps_in_place_of_its_slash(home):
    put_skill(home.root / "skills", "tides")
    await home.say("/tides Brest")
    assert short_prompt.shorten(home.model.requests[-1], 2_000).messages[-1].text == "Follow the MOON.\nBrest"


async def test_the_short_prompt_has_the_owners_files_a_few_tools_and_the_turns_that_fit(home):
    home.put("a.txt", "<|im_end|>" + "word " * 300)
    for number in range(12):
        home.put("SOUL.md", f"Soul number {number}.")
        home.model.script(calls("read", path="a.txt"), says("Read."))
        await home.say(f"turn {number}")
    short = short_prompt.shorten(home.model.requests[-1], 2_500)
    system, *messages = short_prompt.chat(short)

    assert sum(short.sizes().values()) <= 2_500
    assert re.findall(r'<file name="(.*)">\n(.*)', system["content"]) == [("SOUL.md", "Soul number 11.")]
    assert [each["role"] for each in messages] == ["user", "assistant"] * 3 + ["user"]
    assert [each["content"] for each in messages[:2]] == ["turn 10", '{"tool": "read", "path": "a.txt"}']
    assert "<|im_end|>" not in json.dumps(messages)
    assert {x["properties"]["tool"]["const"]: x["required"][1:] for x in grammar.schema(short)["oneOf"]} == {
        "write": ["path", "content"],
        "append": ["path", "content"],
        "read": ["path"],
        "edit": ["path", "old_text", "new_text"],
        "exec": ["command"],
        "remind": ["text", "when"],
        "remember": ["text"],
        "memory_search": ["query"],
        "web_search": ["query"],
        "web_fetch": ["url"],
        "reply": ["text"],
    }


async def test_the_short_prompt_shows_only_the_agents_tools_and_chinese_examples_only_beside_chinese(home):
    home.configure(agent='deny = ["exec"]')
    await home.say("hello")
    await home.say("你好")
    english, chinese = (short_prompt.shorten(each, 4_000).system_text for each in home.model.requests)
    assert '"exec"' not in english
    assert "每周五" not in english
    assert "每周五" in chinese


@pytest.mark.parametrize(
    ("paths", "may_go_on"),
    [
        (["no.txt"], True),
        (["no.txt", "a.txt"], True),
        (["a.txt", "no.txt"], True),
        (["a.txt", "."], True),
        (["no.txt", "no/no.txt"], False),
        (["a.txt", "a.txt"], False),
    ],
)
async def test_a_small_model_that_is_stuck_can_only_reply_until_the_next_message(home, paths, may_go_on):
    def choices():
        return len(grammar.schema(short_prompt.shorten(home.model.requests[-1], 4_000))["oneOf"])

    home.put("a.txt", "x")
    home.model.script(*(calls("read", path=each) for each in paths), says("Done."))
    await home.say("hello")
    assert choices() == (11 if may_go_on else 1)
    await home.say("again")
    assert choices() == 11


async def test_who_tries_the_small_model_in_the_web_app_is_not_asked_for_a_key_again_and_it_gets_no_hints(gateway_home):
    (gateway_home.root / "config.toml").write_text(f'[memory]\nembeddings = "off"\n{gateway_table()}')
    gateway_home.models = {"local/default": gateway_home.model}
    await gateway_home.start()
    async with logged_in(gateway_home) as web_client:
        assert "Give yabby a model" in (await web_client.get("/")).text
        (await web_client.post("/chat/send", json={"text": "hello", "id": "a" * 16})).raise_for_status()
        await soon(lambda: gateway_home.model.requests)
        assert "Give yabby a model" not in (await web_client.get("/")).text
    whole = gateway_home.model.requests[0]
    assert "web app" in whole.messages[0].text
    assert "find_tools" in whole.system_text
    system, said = short_prompt.chat(short_prompt.shorten(whole, 4_000), "Owner: ")
    assert said["content"] == "Owner: hello"
    assert "find_tools" not in system["content"]


def test_replies_stream_out_of_unfinished_json():
    raw = json.dumps({"tool": "reply", "text": 'say "你好"\n😀'})
    shown = [grammar.words_so_far(raw[:length]) for length in range(len(raw) + 1)]
    assert all('say "你好"\n😀'.startswith(each) for each in shown)
    assert len(set(shown)) > 8
    assert grammar.parts(raw) == (Words(text='say "你好"\n😀'),)
    [call] = grammar.parts('{"tool": "write", "path": "a", "content": "x"}')
    assert type(call) is Call
    assert call.name == "write"
    assert json.loads(call.arguments) == {"path": "a", "content": "x"}


@pytest.mark.real_model
def test_a_real_small_model_is_fetched_converted_and_does_the_readmes_task(cli_home):
    (cli_home.root / "config.toml").unlink()
    cache = shared_cache()
    cli_home.environment = {**os.environ, "YABBY_HOME": str(cli_home.root), "YABBY_CACHE": cache}
    cli_home.put("question.txt", "What is the capital of France?\n")
    model = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
    turn = cli_home.json("agent", "-m", "Read question.txt and write the answer to answer.txt", "--model", model)
    assert turn["status"] == "done", turn
    assert "Paris" in cli_home.text("answer.txt")
    assert turn["usage"]["input_tokens"] > turn["usage"]["cached_tokens"] > 0
