"""`ModelStep`: the part of `yabby setup` that asks for a provider, its key and a model, and tries them."""

import asyncio
import difflib
import os
from dataclasses import dataclass, field, replace
from unicodedata import normalize
from urllib.parse import urlsplit

from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.providers.setup import OTHER, at_address, check_key, set_up_model, sign_in, takes_an_address
from yabby.models import catalog
from yabby.models.built_in_providers import CHINA, provider_called
from yabby.models.providers import AUTO, CHATGPT, EMBEDDED, LOCAL, Provider
from yabby.models.remote.listing import list_models, running_servers
from yabby.net.redirect_listener import LAST_PAGE
from yabby.ui.terminal.output import translated
from yabby.ui.terminal.prompts import agrees, ask, tell
from yabby.ui.terminal.sign_in import terminal_sign_in

MAX_LISTED = 15

_ABOUT = {
    "anthropic": "(Claude)",
    "openai": "(GPT)",
    "gemini": "(Google)",
    "moonshot": "(Kimi)",
    CHATGPT: Notice("(sign in, and use your plan in place of a key)"),
    "zai": "(GLM)",
    "xai": "(Grok)",
    OTHER: Notice("(any OpenAI-compatible server)"),
    LOCAL: Notice("(a small model on this computer, only for a first try)"),
}


@dataclass
class _Answers:
    """What the owner has typed for one provider."""

    provider: Provider
    key: str = ""
    model: str = ""


@dataclass
class ModelStep:
    """When it is run again after a failure, each question offers the earlier answer."""

    _config: ConfigSource
    _chosen: str = ""
    _answers: dict[str, _Answers] = field(default_factory=dict)
    _running: dict[str, list[str]] = field(default_factory=dict)
    """The models of each server that has answered on this computer."""

    def run(self) -> None:
        self._config.refresh()
        config = self._config.current
        current = catalog.resolve(config.agents["main"].model or catalog.default(config.providers), config.providers)
        answers = self._ask_for_provider(current)
        if (name := answers.provider.name) == LOCAL:
            self._config.save("agents.main.model", current if current.startswith(f"{LOCAL}/") else EMBEDDED)
            tell(Notice("It is downloaded at the first message, so it was not tried."))
            return
        if takes_an_address(answers.provider):
            _ask_for_address(answers)
        if answers.provider.sign_in_file:
            _sign_in(answers.provider)
        elif name != "ollama" and name not in self._running:
            _ask_for_key(answers)
        _ask_for_model(answers, current.partition("/")[2] if current.startswith(f"{name}/") else "")
        reference = catalog.resolve(f"{name}/{answers.model}", {name: answers.provider})
        if remark := asyncio.run(set_up_model(self._config, reference, answers.provider, _key_to_save(answers))):
            tell(remark)
        tell(Notice("✓ {reference} answers.", reference=reference))
        if name == "ollama":
            tell(
                Notice(
                    "Ollama's window is often only 4,096 tokens, so chats are summarised early. For more, start "
                    "it with\nOLLAMA_CONTEXT_LENGTH=32000."
                )
            )

    def _ask_for_provider(self, current: str) -> _Answers:
        providers = self._config.current.providers
        names = [*(each for each in providers if each not in (LOCAL, OTHER)), OTHER, LOCAL]
        self._running = asyncio.run(running_servers(providers))
        if self._chosen:
            tell(Notice("Enter keeps an earlier answer."))
        else:
            tell(*(Notice.sentences(f"{number}. {x}", self._about(x)) for number, x in enumerate(names, 1)))
        usual = self._chosen or (
            next(iter(self._running), names[0]) if current == EMBEDDED else current.partition("/")[0]
        )
        choice = _by_number(ask(Notice("Which provider?"), usual), names)
        if not (called := provider_called(choice, names)):
            near = [Notice("Did you mean {name}?", name=x) for x in difflib.get_close_matches(choice.lower(), names, 1)]
            raise UsageError(
                Notice.sentences(
                    Notice("Answer with a number from 1 to {count}, or a name.", count=len(names)),
                    *near or [Notice("For a provider that is not listed, answer {other}.", other=OTHER)],
                )
            )
        self._chosen, model = called
        answers = self._answers.setdefault(self._chosen, _Answers(providers.get(self._chosen, Provider(self._chosen))))
        answers.model = model or answers.model
        return answers

    def _about(self, name: str) -> str | None:
        if models := self._running.get(name):
            return Notice("(it is running now, with {model})", model=models[0])
        return Notice("(for a key from mainland China)") if name.endswith(CHINA) else _ABOUT.get(name)


def _sign_in(provider: Provider) -> None:
    async def in_the_browser() -> None:
        with terminal_sign_in() as show:
            tell(await sign_in(provider, show, translated(LAST_PAGE)))

    if provider.lacks_key or not agrees(Notice("Keep the account that is signed in?")):
        asyncio.run(in_the_browser())


def _by_number(answer: str, choices: list[str]) -> str:
    answer = normalize("NFKC", answer)
    return {str(number): each for number, each in enumerate(choices, 1)}.get(answer.rstrip(".。"), answer)


def _ask_for_address(answers: _Answers) -> None:
    before = answers.provider
    example = "http://127.0.0.1:8000/v1" if before.name == OTHER else "https://NAME.openai.azure.com"
    url = ask(Notice("Its address, such as {example}:", example=example), before.base_url)
    answers.provider = at_address(before, url)
    if answers.key and _host(url) == _host(before.base_url):  # only the port or the path was wrong
        answers.provider = replace(answers.provider, api_key=answers.key)
    else:
        answers.key = ""


def _host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        raise UsageError(Notice("An address starts with http:// or https://.")) from None


def _ask_for_key(answers: _Answers) -> None:
    provider = answers.provider
    if answers.key:
        hint = Notice("Enter keeps the one that you gave")
    elif provider.api_key:
        hint = Notice("Enter keeps the one that is set")
    else:
        hint = Notice("it is not shown as you type")
        if provider.key_site:
            tell(Notice("You can get a key at {site}.", site=provider.key_site))
    check_key(key := ask(Notice("API key ({hint}):", hint=hint), is_secret=True))
    if key:
        answers.key, answers.provider = key, replace(provider, api_key=key)
    elif provider.lacks_key:
        raise UsageError(Notice("{name} needs a key.", name=provider.name))


def _key_to_save(answers: _Answers) -> str:
    """A key from the shell is saved too, since a service would not see it."""
    in_the_shell = [os.environ.get(each, "").strip() for each in answers.provider.key_names]
    return answers.key or next((each for each in in_the_shell if each == answers.provider.api_key), "")


def _ask_for_model(answers: _Answers, current: str) -> None:
    provider, listed = answers.provider, asyncio.run(list_models(answers.provider))
    default = None if provider.default_model == AUTO else provider.default_model
    usual = answers.model or current or default or next(iter(listed), provider.default_model or "")
    like = [] if usual in listed or not answers.model else _models_like(usual, listed)
    shown = sorted(like or listed, key=lambda each: each != usual)[:MAX_LISTED]
    tell(*(f"{number}. {each}" for number, each in enumerate(shown, 1)))
    if len(listed) > len(shown):
        tell(Notice("There are others, {count} in all. You can type any one's name.", count=len(listed)))
    model = _by_number(ask(Notice("Which model?"), like[0] if like else usual), shown)
    model = model if model in listed else model.removeprefix(f"{provider.name}/")
    answers.model = next((each for each in listed if each.lower() == model.lower().replace(" ", "-")), model)


def _models_like(typed: str, listed: list[str]) -> list[str]:
    having = [each for each in listed if all(word in each.lower() for word in typed.lower().split())]
    return having or difflib.get_close_matches(typed.lower(), listed, MAX_LISTED)
