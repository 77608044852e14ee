"""Imports model providers, their keys, and the references to their models."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from yabby.core.notices import Notice
from yabby.importers.config_draft import ConfigDraft, Secret, table_name, variable_name
from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.credentials import SecretFinder
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.source_home import SourceHome, parse_object
from yabby.importers.report import NotImportedError
from yabby.models.built_in_providers import BUILT_IN
from yabby.models.providers import LOCAL

_NAMES = {"google": "gemini", LOCAL: "local-server", "z.ai": "zai", "z-ai": "zai"}
_APIS = {
    "openai-completions": "openai-chat",
    "ollama": "openai-chat",
    "openai-responses": "openai-responses",
    "anthropic-messages": "anthropic",
    "google-generative-ai": "gemini",
}
_ADDRESSES = {  # of providers that OpenClaw knows without a table
    "cerebras": "https://api.cerebras.ai/v1",
    "together": "https://api.together.xyz/v1",
}
_PRICES = {"input_price": "input", "cached_price": "cacheRead", "output_price": "output"}
_FAMILIES = {"anthropic": "claude", "openai": r"gpt|o\d", "gemini": "gemini"}
_DESCRIPTION = ("id", "name", "api", "reasoning", "input", "cost")
_SETUP = Notice("Run `yabby setup`, and give an API key or sign in with ChatGPT.")


def _name(provider: str) -> str:
    return _NAMES.get(provider.lower()) or table_name(provider)


class ProviderImporter:
    def __init__(self, source: SourceHome, agents: AgentList, credentials: SecretFinder, draft: ConfigDraft) -> None:
        self._source, self._agents, self._credentials, self._draft = source, agents, credentials, draft
        self._report = source.report
        self._tables = {_name(key): node for key, node in source.config["models"]["providers"].items()}
        catalogues = [agents.defaults["models"], *(each.own["models"] for each in agents.all)]
        self._aliases = {x["alias"].text().lower(): key for each in catalogues for key, x in each.items() if x["alias"]}
        self._keys: dict[str, Secret] = {}
        self._usable: dict[str, bool] = {}
        self._mentions = repr(agents.defaults.value) + "".join(repr(each.own.value) for each in agents.all)

    def run(self) -> None:
        for label, profile in self._logins():
            name = _name(profile["provider"].text() or label.partition(":")[0])
            if profile["type"].text() != "api_key":
                self._report.skip(
                    Notice("The login {label}", label=label),
                    Notice("a sign-in belongs to the program that it was made for"),
                    _SETUP,
                )
                continue
            key = self._credentials.secret(first(profile["keyRef"], profile["key"]), _key_name(name))
            if key and self._keys.setdefault(name, key).value != key.value:
                advice = Notice("To use this one: yabby secrets set {name}", name=_key_name(name))
                self._report.skip(
                    Notice("The login {label}", label=label), Notice("yabby keeps one key for a provider"), advice
                )
        for name in [*self._tables, *self._keys]:
            self._is_usable(name)
        if self._aliases:
            names = ", ".join(f"{alias} ({model})" for alias, model in self._aliases.items())
            why = Notice("yabby has none, so the models' full names are used in their place")
            self._report.skip(
                Notice("The model aliases {names}", names=names), why, Notice("Give /model the full name.")
            )

    def _logins(self) -> Iterator[tuple[str, JsonNode]]:
        source, stores = self._source, list[JsonNode]()
        for agent in self._agents.all:
            stores += [parse_object(x.get("store_json")) for x in source.rows(agent.database, "auth_profile_store")]
            stores.append(source.document(agent.folder / "auth-profiles.json"))
        shared = [x for x in source.state("config_machine_state") if x.get("state_key") == "authProfiles.store"]
        shared += source.state("auth_profile_stores")
        stores += [parse_object(each.get("value_json") or each.get("store_json")) for each in shared]
        order = [x for _, each in source.config["auth"]["order"].items() for x in each.texts()]
        source.config["auth"]["profiles"].mark_read()
        self._credentials.learn([each.value for each in stores])
        found = [(label, x) for each in stores for label, x in each["profiles"].items()]
        yield from sorted(found, key=lambda each: order.index(each[0]) if each[0] in order else len(order))

    def reference(self, text: str, where: str) -> str | None:
        """Return a model's name in yabby, or report that it has none."""
        if not text:
            return None
        full = self._aliases.get(text.lower(), text)
        if "/" not in full:
            hosts = [x for x in self._tables if any(y["id"].text() == full for y in self._tables[x]["models"].each())]
            hosts += [x for x, start in _FAMILIES.items() if re.match(start, full)]
            full = f"{hosts[0]}/{full}" if hosts else full
        provider, _, model = re.sub(r"@[\w-]+:[^/]+$", "", full).partition("/")  # that ending names a login
        if model and self._is_usable(name := _name(provider)):
            return f"{name}/{model}"
        advice = Notice("Add a table under [providers] in config.toml, and import again. Or run `yabby setup`.")
        self._report.skip(
            Notice("The model {text}, of {where}", text=text, where=where),
            Notice("yabby does not have its provider"),
            advice,
        )
        return None

    def _is_usable(self, name: str) -> bool:
        if name not in self._usable:
            table = self._tables.get(name, JsonNode())
            is_moved = bool(table["baseUrl"])  # its models must then not be asked for at the usual address
            self._usable[name] = self._draft.has(("providers", name)) or (name in BUILT_IN and not is_moved)
            if table or name in self._keys or name in _ADDRESSES:
                with self._report.catching(Notice("The provider {name}", name=name)):
                    self._provider(name, table)
                    self._usable[name] |= self._draft.has(("providers", name))
        return self._usable[name]

    def _provider(self, name: str, table: JsonNode) -> None:
        models = table["models"].each()
        used = [each for each in models if f"/{each['id'].text()}'" in self._mentions] or models
        api = table["api"].text() or next((each["api"].text() for each in used if each["api"]), "")
        url = self._credentials.setting(table["baseUrl"], variable_name(name, "url")) if table["baseUrl"] else None
        url = url or _ADDRESSES.get(name)
        if (api and api not in _APIS) or not (url or name in BUILT_IN):
            table.mark_read()
            why = (
                Notice("yabby does not speak its API, {api}", api=api)
                if url and api
                else Notice("yabby does not know its address")
            )
            raise NotImportedError(
                why, Notice("If it has an API like OpenAI's, add [providers.{name}] and import again.", name=name)
            )
        if isinstance(url, str):  # the libraries differ in who adds the version
            url = re.sub(r"/v1(?:beta)?/*$", "", url) if api.startswith(("anthropic", "google", "ollama")) else url
            url = f"{url.rstrip('/')}/v1" if api == "ollama" else url
        key = self._key(name, table)
        fields = {"api": _APIS.get(api), "base_url": url, **self._limits_and_prices(name, table, used)}
        if name in BUILT_IN and BUILT_IN[name].needs_key and not url and key:
            if key.value:
                self._draft.variable(_key_name(name), key.value)
            key = None if key.value or key.name == _key_name(name) else key
        if key or any(fields.values()):
            self._report.add("provider", name, self._draft.table(("providers", name), {**fields, "api_key": key}))

    def _key(self, name: str, table: JsonNode) -> Secret | None:
        node, default_name = table["apiKey"], _key_name(name)
        if isinstance(node.value, str) and re.fullmatch(r"[A-Z][A-Z0-9_]*_(?:KEY|TOKEN)", node.value):
            node = replace(node, value=f"${{{node.value}}}")  # older releases took a variable's bare name
        own, login = self._credentials.secret(node, default_name), self._keys.get(name)
        if own and own.value and login and login.value != own.value:
            why = Notice("It has another key in the settings, which is used")
            self._report.skip(
                Notice("The login for {name}", name=name),
                why,
                Notice("Change the key in .env if that is the wrong one."),
            )
        key = own if own and (own.value or not login) else login or own
        if not key and (name in _ADDRESSES or self._source.variables.get(default_name)):
            return self._credentials.secret(
                JsonNode(f"${{{default_name}}}", (Notice("The key for {name}", name=name),)), default_name
            )
        return key

    def _limits_and_prices(self, name: str, table: JsonNode, used: list[JsonNode]) -> dict[str, Any]:
        """Return the window and prices. yabby keeps these per provider, so the safest of its models' are taken."""
        found: dict[str, set[float | None]] = {
            "context_window": {first(x["contextTokens"], x["contextWindow"]).number() for x in used or [table]},
            "max_output_tokens": {x["maxTokens"].number() for x in used or [table]},
            **{key: {x["cost"][word].number() for x in used} for key, word in _PRICES.items()},
        }
        for model in table["models"].each():
            for known in [model[x] for x in _DESCRIPTION] if model in used else [model]:
                known.mark_read()
        numbers = {key: [x for x in each if x] for key, each in found.items()}  # OpenClaw writes 0 for unknown
        if any(len(each) > 1 for each in numbers.values()):
            self._report.notes.append(
                Notice(
                    "The models of {name} differ in size or price, and yabby keeps these for a provider. It has "
                    "the smallest window and the highest prices. A second table under [providers] can tell them "
                    "apart.",
                    name=name,
                )
            )
        return {key: max(x) if key in _PRICES else int(min(x)) for key, x in numbers.items() if x}


def _key_name(name: str) -> str:
    return next(iter(BUILT_IN[name].key_names if name in BUILT_IN else ()), variable_name(name, "api_key"))
