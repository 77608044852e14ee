"""The built-in providers, which need no table in config.toml. Each is one row."""

import re
from collections.abc import Collection
from dataclasses import replace
from urllib.parse import urlsplit

from yabby.core.language.short_answers import PROVIDER_NAMES
from yabby.models.providers import AUTO, CHATGPT, LOCAL, ChatDialect, ModelRoute, Provider

CHINA = "-cn"
"""The ending of the name of a vendor's service in mainland China, which has its own accounts and keys."""
DEFAULT_AWS_REGION = "us-east-1"

_ONLY_MAX_TOKENS = {"openai_chat_supports_max_completion_tokens": False}

_VENDORS = (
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
        other_names=("gpt",),
        key_site="platform.openai.com",
        key_names=("OPENAI_API_KEY",),
        default_model="gpt-6.2-sol",
        # There is no default for "tts", since OpenAI shuts its speech API down in January 2027.
        media_models={"images": "gpt-image-2.6-flare", "transcribe": "gpt-transcribe"},
        takes_cache_key=True,
        dialect=ChatDialect("openai:OpenAIProvider"),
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
        base_url="https://api.moonshot.ai/v1",
        label="Moonshot (Kimi)",
        other_names=("kimi", "moonshotai"),
        key_site="platform.moonshot.ai",
        key_names=("MOONSHOT_API_KEY", "MOONSHOTAI_API_KEY", "KIMI_API_KEY"),
        default_model="kimi-k3",
        context_window=256_000,
        dialect=ChatDialect(
            "moonshotai:MoonshotAIProvider",
            # Its models reason unless told not to, and then want the reasoning field on every earlier tool call.
            overrides={"thinking_enabled_by_default": True, "openai_chat_thinking_requires_field_on_tool_calls": True},
        ),
    ),
    Provider(
        "openrouter",
        base_url="https://openrouter.ai/api/v1",
        label="OpenRouter",
        key_site="openrouter.ai",
        key_names=("OPENROUTER_API_KEY",),
        default_model="anthropic/claude-sonnet-5.5",
        dialect=ChatDialect("openrouter:OpenRouterProvider", "openrouter:OpenRouterModel"),
    ),
    Provider(
        CHATGPT,
        "openai-responses",
        "https://api.openai.com/v1",
        label="ChatGPT",
        key_site="chatgpt.com",
        default_model="gpt-6.2-sol",
        input_price=0,  # the plan pays
        output_price=0,
    ),
    Provider(
        "deepseek",
        base_url="https://api.deepseek.com",
        label="DeepSeek",
        key_site="platform.deepseek.com",
        key_names=("DEEPSEEK_API_KEY",),
        default_model="deepseek-flash",
        dialect=ChatDialect("deepseek:DeepSeekProvider"),
    ),
    Provider(
        "qwen",
        base_url="https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        label="Alibaba Cloud (Qwen)",
        other_names=("alibaba", "aliyun", "dashscope"),
        key_site="modelstudio.console.alibabacloud.com",
        key_names=("DASHSCOPE_API_KEY", "QWEN_API_KEY", "ALIBABA_API_KEY"),
        default_model="qwen-plus",
        dialect=ChatDialect("alibaba:AlibabaProvider"),
    ),
    Provider(
        "zai",
        base_url="https://api.z.ai/api/paas/v4",
        label="Z.ai (GLM)",
        other_names=("glm",),
        key_site="z.ai",
        key_names=("ZAI_API_KEY",),
        default_model="glm-5.3",
        dialect=ChatDialect("zai:ZaiProvider", "zai:ZaiModel", overrides=_ONLY_MAX_TOKENS),
    ),
    Provider(
        "minimax",
        "anthropic",
        "https://api.minimax.io/anthropic",
        label="MiniMax",
        key_site="platform.minimax.io",
        key_names=("MINIMAX_API_KEY",),
        default_model="MiniMax-M3",
        context_window=200_000,
        default_path="/anthropic",
        dialect=ChatDialect(profile="profiles.minimax:minimax_model_profile"),
    ),
    Provider(
        "xai",
        base_url="https://api.x.ai/v1",
        label="xAI (Grok)",
        other_names=("grok",),
        key_site="console.x.ai",
        key_names=("XAI_API_KEY",),
        default_model="grok-4.7",
        context_window=256_000,
        default_path="/v1",
        dialect=ChatDialect(
            profile="profiles.grok:grok_model_profile",
            overrides={"openai_chat_completion_tokens_omit_reasoning": True},
        ),
    ),
    Provider(
        "groq",
        base_url="https://api.groq.com/openai/v1",
        label="Groq",
        key_site="console.groq.com",
        key_names=("GROQ_API_KEY",),
        default_model="openai/gpt-oss-120b",
        default_path="/openai/v1",
        dialect=ChatDialect(
            profile="profiles.groq:groq_model_profile", overrides={"openai_chat_send_back_thinking_parts": False}
        ),
    ),
    Provider(
        "mistral",
        base_url="https://api.mistral.ai/v1",
        label="Mistral",
        other_names=("magistral", "ministral", "codestral"),
        key_site="console.mistral.ai",
        key_names=("MISTRAL_API_KEY",),
        default_model="mistral-medium-latest",
        default_path="/v1",
        dialect=ChatDialect(  # it refuses every field that it does not know
            profile="profiles.mistral:mistral_model_profile",
            overrides={**_ONLY_MAX_TOKENS, "openai_chat_send_back_thinking_parts": False},
            takes_stream_options=False,
            takes_user_after_tool=False,
        ),
    ),
    Provider(
        "azure",
        label="Microsoft Azure",
        other_names=("foundry",),
        key_site="ai.azure.com",
        key_names=("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"),
        url_names=("AZURE_OPENAI_ENDPOINT",),
        default_model="gpt-6.2-sol",
        default_path="/openai/v1",
        # OpenAI's newer models refuse tools in Chat Completions while they reason.
        routes=(ModelRoute(r"gpt-[5-9]|o\d", "openai-responses", "/openai/v1"),),
        dialect=ChatDialect(profile="providers.azure:AzureProvider.model_profile"),
    ),
    Provider(
        "bedrock",
        base_url=f"https://bedrock-mantle.{DEFAULT_AWS_REGION}.api.aws/v1",
        label="Amazon Bedrock",
        other_names=("aws", "amazon"),
        key_site="console.aws.amazon.com/bedrock",
        key_names=("AWS_BEARER_TOKEN_BEDROCK", "BEDROCK_API_KEY"),
        default_model="openai.gpt-6.1-sol",
        default_path="/v1",
        routes=(
            ModelRoute(r"openai\.gpt-\d", "openai-responses", "/openai/v1"),
            ModelRoute(r"anthropic\.", "anthropic", "/anthropic"),
        ),
    ),
)


def _in_china(name: str, url: str, key_site: str, *key_names: str, other_names: tuple[str, ...] = ()) -> Provider:
    vendor = next(each for each in _VENDORS if each.name == name)
    return replace(
        vendor,
        name=name + CHINA,
        base_url=url,
        label=f"{vendor.label}, China",
        other_names=other_names,
        key_site=key_site,
        key_names=(*key_names, *vendor.key_names),
    )


_IN_CHINA = (
    _in_china("moonshot", "https://api.moonshot.cn/v1", "platform.moonshot.cn", "MOONSHOT_CN_API_KEY"),
    _in_china(
        "qwen",
        "https://dashscope.aliyuncs.com/compatible-mode/v1",
        "bailian.console.aliyun.com",
        "QWEN_CN_API_KEY",
        other_names=("bailian",),
    ),
    _in_china(
        "zai",
        "https://open.bigmodel.cn/api/paas/v4",
        "open.bigmodel.cn",
        "ZHIPUAI_API_KEY",
        "ZAI_CN_API_KEY",
        other_names=("zhipu", "zhipuai", "bigmodel"),
    ),
    _in_china("minimax", "https://api.minimaxi.com/anthropic", "platform.minimaxi.com", "MINIMAX_CN_API_KEY"),
)


def _server(name: str, label: str, port: int, key_name: str, dialect: ChatDialect) -> Provider:
    return Provider(
        name,
        base_url=f"http://127.0.0.1:{port}/v1",
        label=label,
        key_names=(key_name,),
        is_key_optional=True,
        default_model=AUTO,
        default_path="/v1",
        dialect=dialect,
    )


LOCAL_SERVERS = (
    Provider(
        "ollama",
        base_url="http://127.0.0.1:11434/v1",
        label="Ollama",
        context_window=32_000,
        url_suffix="/v1",
        dialect=ChatDialect("ollama:OllamaProvider"),
    ),
    _server("lmstudio", "LM Studio", 1234, "LM_API_TOKEN", ChatDialect(overrides=_ONLY_MAX_TOKENS)),
    _server("vllm", "vLLM", 8000, "VLLM_API_KEY", ChatDialect("vllm:VLLMProvider")),
    _server("llamacpp", "llama.cpp", 8080, "LLAMA_API_KEY", ChatDialect(overrides=_ONLY_MAX_TOKENS)),
)
"""The programs that serve models on the owner's computer, each at its usual port."""

_EMBEDDED = Provider(LOCAL, context_window=8_192, other_names=("embedded", "gguf"))
BUILT_IN = {each.name: each for each in (*_VENDORS, *_IN_CHINA, *LOCAL_SERVERS, _EMBEDDED)}
"""The first that has a key gives the default model."""

_HOSTS = {urlsplit(each.base_url).hostname: each for each in (*_VENDORS, *_IN_CHINA) if each.name != CHATGPT}
_HOST_PATTERNS = {
    r".*\.(?:openai|services\.ai|cognitiveservices)\.azure\.com": "azure",
    r"dashscope.*\.aliyuncs\.com": "qwen",
}


def vendor_at(url: str) -> Provider | None:
    """Return the built-in vendor whose host the address names."""
    host = urlsplit(url).hostname or ""
    by_pattern = (BUILT_IN[name] for pattern, name in _HOST_PATTERNS.items() if re.fullmatch(pattern, host))
    return _HOSTS.get(host) or next(by_pattern, None)


def provider_called(typed: str, names: Collection[str]) -> tuple[str, str] | None:
    """Return which of these providers is meant by "Kimi", "claude-opus-5" or "openai/gpt-5", and any model named."""
    others = {other: x.name for x in BUILT_IN.values() for other in (*x.other_names, x.name.replace("-", ""))}
    known = {other: name for other, name in (others | PROVIDER_NAMES).items() if name in names}
    known |= {each: each for each in names}
    first, slash, model = typed.strip().partition("/")
    if name := known.get(first.lower()) or known.get(re.sub(r"[\W_]", "", first.lower())):
        return name, model
    words = re.findall(r"[^\W\d_]+", first.lower())
    if slash or not (name := known.get(next(iter(words), ""))):
        return None
    is_a_model = re.search(r"\d", first)  # "Google Gemini" is not, and "Gemini 3 Pro" is
    return name, "-".join(first.lower().split()) if is_a_model else ""
