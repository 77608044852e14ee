"""`Provider`, which says where models are served, and how they are asked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from yabby.core.notices import Notice

Api = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]

LOCAL = "local"
EMBEDDED = "local/default"
CHATGPT = "chatgpt"
AUTO = "auto"
"""The name of whichever model a server on this computer has loaded."""


@dataclass(frozen=True)
class ChatDialect:
    """How a server's Chat Completions differ from OpenAI's. Classes and functions are named as `module:name`."""

    provider_class: str = ""
    """A class in `pydantic_ai.providers` that knows the server's models. The default suits any compatible server."""
    model_class: str = "openai:OpenAIChatModel"
    """A class in `pydantic_ai.models`."""
    profile: str = ""
    """A function in `pydantic_ai` that describes a model, for a vendor whose class there needs another SDK."""
    overrides: Mapping[str, object] = field(default_factory=dict, hash=False)
    """Keys of pydantic-ai's `OpenAIModelProfile`, which replace the values that the fields above lead to."""
    takes_stream_options: bool = True
    takes_user_after_tool: bool = True
    """Whether a user's message may directly follow a tool's result."""


@dataclass(frozen=True)
class ModelRoute:
    """The API and the path for some of a provider's models, where those differ from the rest."""

    models: str
    """A regular expression for the start of their names."""
    api: Api
    path: str


@dataclass(frozen=True)
class Provider:
    name: str
    api: Api = "openai-chat"
    base_url: str = ""
    api_key: str | None = field(default=None, repr=False)
    context_window: int = 128_000
    is_window_set: bool = False
    """Whether the owner has set `context_window`. Otherwise it is only assumed."""
    max_output_tokens: int | None = None
    # US dollars per million tokens, for models that the price list does not know.
    input_price: float | None = None
    cached_price: float | None = None
    output_price: float | None = None
    key_names: tuple[str, ...] = ()
    """The variables that may hold the key. A provider that lists any needs one, unless `is_key_optional`."""
    is_key_optional: bool = False
    sign_in_file: Path | None = None
    """Where the tokens are kept, for a provider that takes a sign-in in place of a key."""
    url_names: tuple[str, ...] = ()
    """The variables that may hold the address, besides NAME_BASE_URL."""
    address_problem: Notice | None = None
    """Why the variable that was to give its address is of no use."""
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
    default_path: str = ""
    """The API's path, for an address that is given without any."""
    url_suffix: str = ""
    """The end of the API's path, which is added to a `base_url` that lacks it."""
    routes: tuple[ModelRoute, ...] = ()
    dialect: ChatDialect = ChatDialect()

    @property
    def needs_key(self) -> bool:
        return bool(self.key_names) and not self.is_key_optional

    @property
    def lacks_key(self) -> bool:
        """Whether it cannot be asked until the owner gives a key, or signs in."""
        return not self.sign_in_file.exists() if self.sign_in_file else self.needs_key and not self.api_key

    @property
    def what_it_lacks(self) -> Notice | None:
        """Return why it cannot be asked yet, with the next step."""
        if self.address_problem:
            return self.address_problem
        if self.lacks_key and self.sign_in_file:
            return Notice("nobody has signed in. Sign in with `yabby setup`, or in the web app's Settings.")
        if self.lacks_key:
            return Notice("it has no key. Add {key}=... to .env in yabby's home.", key=self.key_names[0])
        if self.url_names and not self.base_url:
            return Notice("it has no address. Add {key}=... to .env in yabby's home.", key=self.url_names[0])
        return None

    def at(self, url: str) -> "Provider":
        """Return the provider at another address."""
        parts = urlsplit(url)
        if self.default_path and not parts.path.strip("/"):
            return replace(self, base_url=parts._replace(path=self.default_path).geturl())
        if self.name.startswith("minimax") and "anthropic" not in parts.path:  # it serves both APIs, at two paths
            return replace(self, base_url=url, api="openai-chat")
        return replace(self, base_url=url)

    def for_model(self, name: str) -> "Provider":
        """Return the provider with the API and the address that serve this model."""
        if not (route := next((each for each in self.routes if re.match(each.models, name, re.I)), None)):
            return self
        return replace(
            self, api=route.api, base_url=self.base_url.rstrip("/").removesuffix(self.default_path) + route.path
        )
