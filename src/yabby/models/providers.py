"""`Provider`, which says where models are served, and the built-in providers, which need no table in config.toml."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from yabby.core.language.short_answers import PROVIDER_NAMES

Api = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]

LOCAL = "local"
EMBEDDED = "local/default"


@dataclass(frozen=True)
class Provider:
    name: str
    api: Api = "openai-chat"
    base_url: str = ""
    api_key: str | None = field(default=None, repr=False)
    context_window: int = 128_000
    max_output_tokens: int | None = None
    # US dollars per million tokens, for models that the price list does not know.
    input_price: float | None = None
    cached_price: float | None = None
    output_price: float | None = None
    key_names: tuple[str, ...] = ()
    """The variables that may hold the key. A provider that lists any cannot do without one."""
    default_model: str | None = None
    label: str = ""
    """The name that the web app shows."""
    other_names: tuple[str, ...] = ()
    """What else people call it or its models."""
    key_site: str = ""
    """The site where the owner gets a key."""
    media_models: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The default model for each of "images", "tts" and "transcribe" that the provider offers."""
    takes_cache_key: bool = False
    """Whether it accepts OpenAI's `prompt_cache_key`, which servers that are only compatible may refuse."""
    # The rest applies to "openai-chat" alone. The classes are named as `module:Class`.
    provider_class: str = ""
    """A class in `pydantic_ai.providers` that knows this provider's models. The default suits any compatible server."""
    model_class: str = "openai:OpenAIChatModel"
    """A class in `pydantic_ai.models`."""
    url_suffix: str = ""
    """The end of the API's path, which is added to a `base_url` that lacks it."""
    reasons_by_default: bool = False
    """Whether its models reason unless told not to, and then want the reasoning field on every earlier tool call."""


# The first provider that has a key gives the default model.
_PROVIDERS = (
    Provider(
        "anthropic",
        "anthropic",
        "https://api.anthropic.com",
        label="Anthropic",
        other_names=("claude", "sonnet", "opus", "haiku"),
        key_site="console.anthropic.com",
        key_names=("ANTHROPIC_API_KEY",),
        default_model="claude-sonnet-5-5",
        context_window=200_000,
    ),
    Provider(
        "openai",
        "openai-responses",
        "https://api.openai.com/v1",
        label="OpenAI",
        other_names=("gpt", "chatgpt"),
        key_site="platform.openai.com",
        key_names=("OPENAI_API_KEY",),
        default_model="gpt-6.2-sol",
        # There is no default for "tts", since OpenAI shuts its speech API down in January 2027.
        media_models={"images": "gpt-image-2.6-flare", "transcribe": "gpt-transcribe"},
        takes_cache_key=True,
        provider_class="openai:OpenAIProvider",
    ),
    Provider(
        "gemini",
        "gemini",
        "https://generativelanguage.googleapis.com",
        label="Google Gemini",
        other_names=("google", "aistudio"),
        key_site="aistudio.google.com",
        key_names=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        default_model="gemini-3.8-flash",
        context_window=1_000_000,
        media_models={
            "images": "gemini-3.1-flash-image",
            "tts": "gemini-3.8-flash-tts",
            "transcribe": "gemini-3.8-flash",
        },
    ),
    Provider(
        "moonshot",
        "openai-chat",
        "https://api.moonshot.ai/v1",
        label="Moonshot (Kimi)",
        other_names=("kimi", "moonshotai"),
        key_site="platform.moonshot.ai",
        key_names=("MOONSHOT_API_KEY", "MOONSHOTAI_API_KEY", "KIMI_API_KEY"),
        default_model="kimi-k3",
        context_window=256_000,
        provider_class="moonshotai:MoonshotAIProvider",
        reasons_by_default=True,
    ),
    Provider(
        "openrouter",
        "openai-chat",
        "https://openrouter.ai/api/v1",
        label="OpenRouter",
        key_site="openrouter.ai",
        key_names=("OPENROUTER_API_KEY",),
        default_model="anthropic/claude-sonnet-5.5",
        provider_class="openrouter:OpenRouterProvider",
        model_class="openrouter:OpenRouterModel",
    ),
    Provider(
        "ollama",
        "openai-chat",
        "http://127.0.0.1:11434/v1",
        label="Ollama",
        context_window=32_000,
        provider_class="ollama:OllamaProvider",
        url_suffix="/v1",
    ),
    Provider(LOCAL, context_window=8_192, other_names=("embedded", "gguf")),
)
BUILT_IN = {each.name: each for each in _PROVIDERS}


def provider_called(typed: str, names: Collection[str]) -> tuple[str, str] | None:
    """Return which of these providers is meant by "Kimi", "claude-opus-5" or "openai/gpt-5", and any model named."""
    others = {other: each.name for each in _PROVIDERS for other in each.other_names} | PROVIDER_NAMES
    known = {other: name for other, name in others.items() if name in names} | {each: each for each in names}
    first, slash, model = typed.strip().partition("/")
    if name := known.get(first.lower()) or known.get(re.sub(r"[\W_]", "", first.lower())):
        return name, model
    words = re.findall(r"[^\W\d_]+", first.lower())
    if slash or not (name := known.get(next(iter(words), ""))):
        return None
    is_a_model = re.search(r"\d", first)  # "Google Gemini" is not, and "Gemini 3 Pro" is
    return name, "-".join(first.lower().split()) if is_a_model else ""
