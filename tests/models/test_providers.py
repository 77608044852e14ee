"""The built-in providers: a name and a key are enough, and each is spoken to as its vendor wants."""

import json
import re

import pytest

from support.homes import KEY
from support.model_apis.anthropic import Anthropic
from support.model_apis.base import ApiReply, error, use
from support.model_apis.openai_chat import OpenAIChat, chunks
from support.model_apis.openai_responses import OpenAIResponses
from support.model_apis.providers import READ, connect
from support.servers.loopback_server import RawResponse, need
from yabby.config import loader
from yabby.config.home import Home
from yabby.core.events import ModelReplied, ToolFinished
from yabby.core.values import Thought
from yabby.models import catalog
from yabby.models.remote import wire_formats
from yabby.net.http_clients import direct_client
from yabby.shared.model_registry import ModelRegistry

BY_NAME_AND_KEY = {
    "deepseek": ("DEEPSEEK_API_KEY", OpenAIChat),
    "qwen": ("DASHSCOPE_API_KEY", OpenAIChat),
    "qwen-cn": ("DASHSCOPE_API_KEY", OpenAIChat),
    "zai": ("ZAI_API_KEY", OpenAIChat),
    "zai-cn": ("ZHIPUAI_API_KEY", OpenAIChat),
    "moonshot-cn": ("MOONSHOT_API_KEY", OpenAIChat),
    "minimax": ("MINIMAX_API_KEY", Anthropic),
    "minimax-cn": ("MINIMAX_API_KEY", Anthropic),
    "xai": ("XAI_API_KEY", OpenAIChat),
    "groq": ("GROQ_API_KEY", OpenAIChat),
    "lmstudio": ("LM_API_TOKEN", OpenAIChat),
    "vllm": ("VLLM_API_KEY", OpenAIChat),
    "llamacpp": ("LLAMA_API_KEY", OpenAIChat),
}


class Mistral(OpenAIChat):
    """It refuses what it does not know, and has its own rules for call ids and for the order of roles."""

    def check(self, request):
        need(not {"stream_options", "max_completion_tokens"} & request.keys(), "Extra inputs are not permitted")
        for before, message in zip([{"role": ""}, *request["messages"]], request["messages"], strict=False):
            need(message.keys() <= {"role", "content", "tool_calls", "tool_call_id"}, "Extra inputs are not permitted")
            need((before["role"], message["role"]) != ("tool", "user"), "Unexpected role 'user' after role 'tool'")
            ids = [each["id"] for each in message.get("tool_calls") or []]
            need(all(re.fullmatch(r"call_\d+|[^\W_]{9}", x) for x in ids), "Tool call id must have a length of 9.")
        super().check(request | {"stream_options": {"include_usage": True}})


def providers_of(home, text="", **variables):
    return loader.load(Home.of(home.environment), variables, text).providers


@pytest.mark.parametrize("name", BY_NAME_AND_KEY)
async def test_a_name_and_a_key_are_enough_for_a_turn_with_a_tool(home, serve, name):
    variable, fake = BY_NAME_AND_KEY[name]
    server = serve(fake(KEY))
    server.models, server.path = ["loaded-model"], f"(?:/anthropic)?{server.path}"
    home.environment |= {variable: KEY, f"{name.upper().replace('-', '_')}_BASE_URL": server.url}
    home.configure(model=name)
    server.script(ApiReply(calls=[("write", {"path": "a.txt", "content": "x"})], thought="hm"), "Done.")

    assert (await home.say("go")).reply == "Done."
    assert home.text("a.txt") == "x"
    assert server.refused == []
    assert set(server.keys_seen) == {KEY}


@pytest.mark.parametrize(
    ("reference", "fake", "path"),
    [
        ("azure", OpenAIResponses, "/openai/v1/responses"),
        ("azure/DeepSeek-V4", OpenAIChat, "/openai/v1/chat/completions"),
        ("bedrock", OpenAIResponses, "/openai/v1/responses"),
        ("bedrock/qwen.qwen3-32b", OpenAIChat, "/v1/chat/completions"),
        ("bedrock/anthropic.claude-sonnet-5-5", Anthropic, r"/anthropic/v1/messages.*"),
    ],
)
async def test_a_cloud_serves_each_family_of_models_at_its_own_path(home, serve, reference, fake, path):
    server = serve(fake(KEY))
    server.path, root = path, f"http://127.0.0.1:{server.port}/"
    home.environment |= {"AZURE_OPENAI_ENDPOINT": root, "AZURE_OPENAI_API_KEY": KEY}
    home.environment |= {"BEDROCK_BASE_URL": root, "AWS_BEARER_TOKEN_BEDROCK": KEY}
    home.configure(model=reference)
    server.script(use("write", path="a.txt", content="x"), "Done.")

    assert (await home.say("go")).reply == "Done."
    assert server.refused == []


async def test_azure_without_an_address_says_what_to_set(home):
    home.environment["AZURE_OPENAI_API_KEY"] = KEY
    home.configure(model="azure")
    assert "AZURE_OPENAI_ENDPOINT=" in (await home.say("go")).notices[0]


def test_the_region_and_the_china_names_choose_the_address(home):
    providers = providers_of(home, AWS_REGION="eu-west-1")
    assert providers["bedrock"].base_url == "https://bedrock-mantle.eu-west-1.api.aws/v1"
    assert providers["qwen-cn"].base_url == "https://dashscope.aliyuncs.com/compatible-mode/v1"
    assert providers["zai-cn"].base_url == "https://open.bigmodel.cn/api/paas/v4"


def test_a_key_chooses_the_default_model_unless_its_provider_cannot_be_asked(home):
    assert catalog.default(providers_of(home, DEEPSEEK_API_KEY=KEY)) == "deepseek/deepseek-flash"
    assert catalog.default(providers_of(home, ZHIPUAI_API_KEY=KEY)) == "zai-cn/glm-5.3"
    assert catalog.default(providers_of(home, AZURE_OPENAI_API_KEY=KEY, VLLM_API_KEY=KEY)) == "local/default"


def test_a_relay_on_this_computer_does_not_change_the_default_model(home):
    table = '[providers.anthropic]\nbase_url = "http://localhost:4000"'
    assert catalog.default(providers_of(home, table, ANTHROPIC_API_KEY=KEY, GROQ_API_KEY=KEY)).startswith("anthropic/")


async def test_another_programs_variable_matters_only_once_its_provider_is_used(home):
    home.environment["VLLM_BASE_URL"] = "localhost:8000"
    assert (await home.say("hello")).status == "done"
    assert "VLLM_BASE_URL must be an address" in (await home.say("hello", model="vllm")).notices[0]


def test_a_table_written_before_its_name_was_built_in_means_the_same(home):
    providers = providers_of(
        home,
        '[providers.minimax]\nbase_url = "https://api.minimax.io/v1"\napi_key = "k"\n'
        '[providers.qwen]\nbase_url = "http://gpu.tail1234.ts.net:8000/v1"\n'
        '[providers.chatgpt]\nbase_url = "https://relay.example/v1"\napi_key = "k"\n'
        '[providers.azure]\nbase_url = "https://gateway.example/llm"\napi_key = "k"\n',
    )
    assert {providers[each].api for each in ("minimax", "qwen", "chatgpt")} == {"openai-chat"}
    assert [providers[each].what_it_lacks for each in ("minimax", "qwen", "chatgpt", "azure")] == [None] * 4
    assert providers["azure"].for_model("gpt-6.2-sol").base_url == "https://gateway.example/llm"


async def test_a_hand_written_table_for_a_known_host_gets_that_vendors_profile(home):
    table = '[providers.mine]\nbase_url = "{}"\napi_key = "k"'
    async with direct_client() as http:
        known, unknown = (
            wire_formats.build(providers_of(home, table.format(url))["mine"], "deepseek-flash", http).profile
            for url in ("https://api.deepseek.com/v1", "https://api.deepseek.com.example.org/v1")
        )
    assert known["openai_chat_thinking_requires_field_on_tool_calls"]
    assert not unknown.get("openai_chat_thinking_requires_field_on_tool_calls")


async def test_deepseek_takes_over_in_the_middle_of_a_turn(home, serve):
    options = {"agent": 'fallbacks = ["deepseek"]', "more": "[providers.deepseek]\nmax_output_tokens = 900"}
    claude, deepseek = connect(home, serve, "anthropic/claude-sonnet-5-5", "deepseek/deepseek-flash", **options)
    deepseek.kimi = True  # it, too, refuses a call without reasoning_content
    claude.script(ApiReply(calls=[READ]), error(402, "Your credit balance is too low"))

    assert (await home.say("go")).reply == "OK."
    assert deepseek.refused == []
    assert deepseek.requests[0]["max_tokens"] == 900


async def test_mistral_gets_only_what_it_knows_and_its_reasoning_is_no_answer(home, serve):
    server = serve(Mistral(KEY))
    home.environment |= {"MISTRAL_API_KEY": KEY, "MISTRAL_BASE_URL": server.url}
    home.configure(model="mistral", more='[providers.mistral]\nmax_output_tokens = 900\n[approvals]\nalways = ["read"]')
    thinking = {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "They changed their mind."}]}]}
    server.script(
        ApiReply(calls=[READ], thought="hm"), chunks(thinking, {"content": [{"type": "text", "text": "Fine."}]})
    )

    assert (await home.say("go")).status == "needs_approval"
    turn = await home.say("what would that do?")
    assert server.refused == []
    assert turn.reply == "Fine."
    assert [x.text for x in home.events(ModelReplied)[-1].parts if isinstance(x, Thought)] == [
        "They changed their mind."
    ]


async def test_a_call_that_groq_refuses_gets_the_model_an_error_that_it_can_act_on(home, serve):
    [server] = connect(home, serve, "groq/openai/gpt-oss-120b")
    refusal = {
        "code": "tool_use_failed",
        "message": "Failed",
        "failed_generation": '{"name": "browser.search", "arguments": {"x": 1}}',
    }
    server.script(RawResponse(json.dumps({"error": refusal}).encode(), 400), ApiReply(calls=[READ]), "42")

    assert (await home.say("go")).reply == "42"
    assert "There is no tool 'browser.search'" in home.events(ToolFinished)[0].text


def window_of(home, reference):
    return home.app.services[ModelRegistry].open(reference).context_window


LLAMA_CPP = {"data": [{"id": "m.gguf", "owned_by": "llamacpp"}]}
WINDOWS = {
    "vllm": {"/v1/models": {"data": [{"id": "other", "max_model_len": 99}, {"id": "m", "max_model_len": 16_384}]}},
    "llamacpp": {"/v1/models": LLAMA_CPP, "/props": {"default_generation_settings": {"n_ctx": 16_384}}},
    "lmstudio": {
        "/api/v0/models": {
            "data": [{"id": "m", "state": "loaded", "max_context_length": 131_072, "loaded_context_length": 16_384}]
        }
    },
}


@pytest.mark.parametrize("name", WINDOWS)
async def test_a_server_is_asked_for_its_true_window(home, serve, name):
    [server] = connect(home, serve, f"{name}/m")
    server.key, server.documents = None, WINDOWS[name]
    assert (await home.say("go")).reply == "OK."
    assert window_of(home, f"{name}/m") == 16_384


async def test_what_cannot_fit_a_local_window_is_not_sent_to_be_cut_in_silence(home, serve):
    [server] = connect(home, serve, "vllm/m")
    server.documents = {"/v1/models": {"data": [{"id": "m", "max_model_len": 1_024}]}}
    turn = await home.say("go")
    assert turn.status == "failed"
    assert "window of 1,024 tokens. Load the model with a larger context length" in " ".join(turn.notices)
    assert not any(each.get("tools") for each in server.requests)


async def test_a_local_server_needs_no_models_name_and_is_followed_when_it_loads_another(home, serve):
    [server] = connect(home, serve, "lmstudio")
    server.key = None
    for loaded in ("first", "second"):
        listed = [{"id": x, "state": "loaded" if x == loaded else "not-loaded"} for x in ("second", "first")]
        server.documents = {"/api/v0/models": {"data": [{"id": "nomic-embed-text", "state": "loaded"}, *listed]}}
        await home.say("go")
        assert server.requests[-1]["model"] == loaded


@pytest.mark.parametrize("sees_tools", [True, False])
async def test_a_chat_template_that_drops_calls_gets_them_as_text(home, serve, sees_tools):
    [server] = connect(home, serve, "llamacpp/m")
    abilities = {"supports_tools": sees_tools, "supports_tool_calls": False}
    server.key = None
    server.documents = {
        "/v1/models": LLAMA_CPP,
        "/props": {"default_generation_settings": {}, "chat_template_caps": abilities},
    }
    server.script('<tool_call>{"name": "read", "arguments": {"path": "a.txt"}}</tool_call>', "42")

    assert (await home.say("go")).reply == "42"
    system, _, call, result = server.requests[-1]["messages"]
    assert '"path": "a.txt"' in call["content"]
    assert result["content"].startswith("<tool_response>")
    assert "six times seven" in result["content"]
    assert ('"name":"web_fetch"' in system["content"]) is not sees_tools


async def test_a_small_model_whose_calls_llama_cpp_cannot_read_gets_a_grammar_with_memory_reminders_and_the_web(
    home, serve
):
    [server] = connect(home, serve, "llamacpp")
    small = {"data": [LLAMA_CPP["data"][0] | {"meta": {"n_params": 3_000_000_000}}]}
    about = {"default_generation_settings": {"n_ctx": 8_192}, "chat_template_caps": {"supports_tool_calls": False}}
    server.key, server.documents = None, {"/v1/models": small, "/props": about}
    home.put("list.txt", "eggs")
    server.script('{"tool": "append", "path": "list.txt", "content": "rice"}', '{"tool": "reply", "text": "Added."}')

    assert (await home.say("add rice")).reply == "Added."
    assert home.text("list.txt") == "eggs\nrice\n"
    choices = server.requests[0]["response_format"]["json_schema"]["schema"]["oneOf"]
    offered = {each["properties"]["tool"]["const"] for each in choices}
    assert {"remember", "memory_search", "remind", "web_search", "web_fetch"} < offered
    assert '{"tool": "append", "path": "list.txt"' in server.requests[1]["messages"][2]["content"]
    assert server.requests[1]["messages"][:2] == server.requests[0]["messages"]
    assert server.requests[1]["response_format"] == server.requests[0]["response_format"]
