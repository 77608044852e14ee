"""Where models are served, and the providers that need no table in config.toml."""

from dataclasses import dataclass, field
from typing import Literal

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


# In the order in which a key in the environment picks the default model.
BUILT_IN = {
    each.name: each
    for each in (
        Provider(
            "anthropic",
            "anthropic",
            "https://api.anthropic.com",
            context_window=200_000,
            key_names=("ANTHROPIC_API_KEY",),
            default_model="claude-sonnet-5-5",
        ),
        Provider(
            "openai",
            "openai-responses",
            "https://api.openai.com/v1",
            key_names=("OPENAI_API_KEY",),
            default_model="gpt-6.2-sol",
        ),
        Provider(
            "gemini",
            "gemini",
            "https://generativelanguage.googleapis.com",
            context_window=1_000_000,
            key_names=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            default_model="gemini-3.8-flash",
        ),
        Provider(
            "moonshot",
            "openai-chat",
            "https://api.moonshot.ai/v1",
            context_window=256_000,
            key_names=("MOONSHOT_API_KEY", "MOONSHOTAI_API_KEY", "KIMI_API_KEY"),
            default_model="kimi-k3",
        ),
        Provider(
            "openrouter",
            "openai-chat",
            "https://openrouter.ai/api/v1",
            key_names=("OPENROUTER_API_KEY",),
            default_model="anthropic/claude-sonnet-5.5",
        ),
        Provider("ollama", "openai-chat", "http://127.0.0.1:11434/v1", context_window=32_000),
        Provider(LOCAL, context_window=8_192),
    )
}
