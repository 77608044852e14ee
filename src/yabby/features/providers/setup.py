"""Sets up a model and its key, for `yabby setup` and the web app. Nothing is saved until the model has answered."""

import asyncio
import importlib
import re
from dataclasses import replace

from yabby.config.env_file import read_text, save_env
from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.secrets import Secrets
from yabby.features.providers.model_check import try_model
from yabby.models.built_in_providers import BUILT_IN
from yabby.models.providers import Provider
from yabby.net.redirect_listener import ShowLink

OTHER = "other"
"""The provider's name for any OpenAI-compatible server."""


def at_address(provider: Provider, url: str) -> Provider:
    """Return the provider at `url`. Its key is dropped if that is another address."""
    if not re.fullmatch(r"https?://\S+", url):
        raise UsageError(Notice("An address starts with http:// or https://."))
    moved = provider.at(url)
    return moved if moved.base_url == provider.base_url else replace(moved, api_key=None)


def takes_an_address(provider: Provider) -> bool:
    """Whether each owner has an address of their own, which the set-up must ask for."""
    return provider.name == OTHER or bool(provider.url_names)


async def sign_in(provider: Provider, show: ShowLink, last_page: str) -> Notice:
    """Sign in with ChatGPT. Raises `YabbyError`."""
    assert provider.sign_in_file
    chatgpt = await asyncio.to_thread(importlib.import_module, "yabby.models.remote.chatgpt")  # it takes a second
    await chatgpt.sign_in(provider.sign_in_file, show, last_page)
    return Notice("You are signed in to {name}.", name=provider.label)


def check_key(key: str) -> None:
    if not re.fullmatch(r"[!-~]*", key):
        raise UsageError(Notice("That key has a space or an unusual character in it. Paste it again."))


def save_secret(config: ConfigSource, name: str, value: str) -> str | None:
    """Save a secret in .env, and return a warning if the environment overrides it."""
    save_env(config.home.env, name, value)
    is_shadowed = config.environment.get(name, value).strip() not in (value, "")
    return (
        Notice("Your shell sets {name} to something else, and that comes first. Unset it there.", name=name)
        if is_shadowed
        else None
    )


async def set_up_model(
    config: ConfigSource, reference: str, provider: Provider, key: str, agent: str | None = MAIN
) -> str | None:
    """Try the model, save a new `key`, and give the model to `agent`. Returns any warning; raises `YabbyError`."""
    name, warning = provider.name, None
    try:
        await try_model(config.home, reference, {name: provider})
    except YabbyError as error:
        raise YabbyError(Secrets([("key", provider.api_key or "")]).mask(Notice.of(error))) from None
    key_name = next(iter(provider.key_names), re.sub(r"\W", "_", f"{name.upper()}_API_KEY"))
    table = config.check(read_text(config.home.config)).settings.providers.get(name)
    if table and table.api_key and not provider.api_key:  # that key is for the address that is being replaced
        config.save(f"providers.{name}.api_key", "")
    if name == OTHER or (provider.url_names and table and table.base_url):
        config.save(f"providers.{name}.base_url", provider.base_url)
    elif provider.url_names:
        warning = save_secret(config, provider.url_names[0], provider.base_url)
    if key:
        warning = save_secret(config, key_name, key) or warning
        if name not in BUILT_IN or table:
            config.save(f"providers.{name}.api_key", f"${{{key_name}}}")
    if agent:
        config.save(f"agents.{agent}.model", reference)
    return warning
