"""Puts a provider together from its built-in row, the environment, and its table in config.toml."""

import re
from collections.abc import Callable
from dataclasses import replace

from pydantic import ValidationError

from yabby.config.home import Home
from yabby.config.schema import ProviderTable
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.models.built_in_providers import BUILT_IN, DEFAULT_AWS_REGION, vendor_at
from yabby.models.providers import CHATGPT, LOCAL, Provider

REGION_NAMES = ("AWS_REGION", "AWS_DEFAULT_REGION")

Variables = Callable[[str], str | None]


def url_variables(provider: Provider) -> tuple[str, ...]:
    """Return the variables that move a built-in provider to another address."""
    return (f"{provider.name.upper().replace('-', '_')}_BASE_URL", *provider.url_names)


def load_provider(home: Home, name: str, table: ProviderTable, variable: Variables) -> Provider:
    """Raises `UsageError`."""
    is_built_in = name in BUILT_IN and not (name == CHATGPT and (table.base_url or table.api_key))
    provider = _from_variables(BUILT_IN[name], variable) if is_built_in else Provider(name)
    if is_built_in and name == CHATGPT:
        provider = replace(provider, sign_in_file=home.sign_ins / "chatgpt.json")
    if table.base_url or table.api:  # the table then says how every one of its models is reached
        provider = replace(provider.at(table.base_url or provider.base_url), routes=(), address_problem=None)
    vendor = vendor_at(provider.base_url)
    if table.base_url and not vendor:  # a server of the owner's choosing may need no key
        provider = replace(provider, is_key_optional=True)
    if table.base_url and not vendor and name.startswith("minimax") and "anthropic" not in table.base_url:
        provider = replace(provider, api="openai-chat", base_url=table.base_url)
    if vendor and not is_built_in:
        provider = replace(provider, dialect=vendor.dialect, key_site=vendor.key_site)
    given = {key: value for key, value in table.model_dump(exclude={"base_url"}).items() if value not in (None, "")}
    provider = replace(provider, **given, is_window_set=bool(table.context_window))
    if not (provider.base_url or is_built_in):
        raise UsageError(Notice("providers.{name} needs a base_url.", name=name))
    if not re.fullmatch(r"[!-~]*", provider.api_key or ""):
        raise UsageError(
            Notice("the key for {name} has a space, a curly quote or the like in it. Paste it again.", name=name)
        )
    return provider


def _from_variables(provider: Provider, variable: Variables) -> Provider:
    if provider.name == LOCAL:
        return provider
    provider = replace(provider, api_key=next(filter(None, map(variable, provider.key_names)), None))
    for url_name in url_variables(provider):
        try:
            if (given := variable(url_name)) and (url := ProviderTable(base_url=given).base_url):
                return provider.at(url)
        except ValidationError:  # another program's variable must not stop yabby while this provider is not used
            problem = Notice("{url_name} must be an address that starts with http:// or https://.", url_name=url_name)
            return replace(provider, address_problem=problem, base_url="")
    if provider.name == "bedrock" and (region := next(filter(None, map(variable, REGION_NAMES)), None)):
        return provider.at(provider.base_url.replace(DEFAULT_AWS_REGION, re.sub(r"[^\w-]", "", region)))
    return provider
