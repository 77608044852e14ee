"""Asking a provider for its models, and knowing a provider by its other names."""

from dataclasses import replace

import pytest

from support.homes import KEY
from support.model_apis.providers import VENDORS
from yabby.models.built_in_providers import BUILT_IN, provider_called
from yabby.models.remote.listing import list_models


@pytest.mark.parametrize("reference", VENDORS)
async def test_each_api_lists_its_chat_models_and_a_refusal_is_an_empty_list(serve, reference):
    server = serve(VENDORS[reference](KEY))
    server.models = ["big", "text-embedding-3", "small", "\x1b[2J"]
    provider = replace(BUILT_IN[reference.partition("/")[0]], base_url=server.url, api_key=KEY)
    assert await list_models(provider) == ["big", "small"]
    assert await list_models(replace(provider, api_key="wrong")) == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Kimi", ("moonshot", "")),
        ("月之暗面", ("moonshot", "")),
        ("Open AI", ("openai", "")),
        ("Google Gemini", ("gemini", "")),
        ("Claude", ("anthropic", "")),
        ("GPT 5.5", ("openai", "gpt-5.5")),
        ("claude-opus-5", ("anthropic", "claude-opus-5")),
        ("openrouter/meta/Big", ("openrouter", "meta/Big")),
        ("cohere", None),
        ("智谱", ("zai-cn", "")),
        ("Qwen CN", ("qwen-cn", "")),
        ("", None),
    ],
)
def test_a_provider_is_known_by_what_people_call_it(typed, meant):
    assert provider_called(typed, BUILT_IN) == meant
