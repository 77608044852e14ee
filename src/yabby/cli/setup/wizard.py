"""`yabby setup`: asks for a model, a time zone and a chat app. Each is tried and saved before the next."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

from yabby.cli.setup.channel_setup import ChannelSetup, settings_to_edit
from yabby.config.home import Home
from yabby.config.schema import zone_of_city
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.schedule_words import WEEKDAYS
from yabby.features.providers.setup import OTHER, at_address, check_key, set_up_model
from yabby.models import catalog
from yabby.models.providers import EMBEDDED, LOCAL, Provider
from yabby.ui.terminal.command import command
from yabby.ui.terminal.output import out
from yabby.ui.terminal.prompts import ask, tell, until_it_works

_ABOUT = {
    OTHER: Notice("(any OpenAI-compatible server)"),
    LOCAL: Notice("(a small model on this computer, only for a first try)"),
}


@command("setup", opens_home=False)
def run(home: Home) -> None:
    config = settings_to_edit(home)
    steps: dict[str, Callable[[ConfigSource], None]] = {
        Notice("Model"): _choose_model,
        Notice("Time zone"): _choose_time_zone,
        "Telegram": _add_telegram,
    }
    failed = [title for title, step in steps.items() if not until_it_works(title, partial(step, config))]
    out(Notice("\nThe settings are in {path}, and the secrets in {other}.", path=home.config, other=home.env))
    if failed:
        raise YabbyError(
            Notice("Not set up: {names}. Run `yabby setup` again for that.", names=Notice.joined(", ", failed))
        )
    out(Notice("For WhatsApp, Discord, LINE, Feishu, Lark or Slack, run `yabby channels add KIND`."))
    out(
        Notice(
            "Chat here with `yabby`. To keep it running for your phone: `yabby service install`, or `yabby gateway`."
        )
    )


def _choose_model(config: ConfigSource) -> None:
    config.refresh()
    providers = config.current.providers
    current = catalog.resolve(config.current.agents["main"].model or catalog.default(providers), providers)
    names = [*(each for each in providers if each not in (LOCAL, OTHER)), OTHER, LOCAL]
    for number, name in enumerate(names, 1):
        tell(Notice.sentences(f"{number}. {name}", _ABOUT.get(name)))
    choice = ask(Notice("Which provider?"), names[0] if current == EMBEDDED else current.partition("/")[0]).lower()
    name = {str(number): each for number, each in enumerate(names, 1)}.get(choice, choice)
    if name not in names:
        raise UsageError(Notice("Answer with a number from 1 to {count}, or a name.", count=len(names)))
    if name == LOCAL:
        config.save("agents.main.model", current if current.startswith(f"{LOCAL}/") else EMBEDDED)
        tell(Notice("It is downloaded at the first message, so it was not tried."))
        return
    provider, key = _ask_for_credentials(providers.get(name, Provider(name)))
    usual = current.partition("/")[2] if current.startswith(f"{name}/") else provider.default_model or ""
    model = ask(Notice("Which model?"), usual).removeprefix(f"{name}/")
    reference = catalog.resolve(f"{name}/{model}", {name: provider})
    if remark := asyncio.run(set_up_model(config, reference, provider, key)):
        tell(remark)
    tell(Notice("✓ {reference} answers.", reference=reference))
    if name == "ollama":
        tell(
            Notice(
                "Ollama's window is often only 4,096 tokens, so chats are summarised early. For more, start "
                "it with\nOLLAMA_CONTEXT_LENGTH=32000."
            )
        )


def _ask_for_credentials(provider: Provider) -> tuple[Provider, str]:
    """Return the provider, and any key to save. A key from the shell is saved too, since a service would not see it."""
    if provider.name == OTHER:
        url = ask(Notice("Its address, such as http://127.0.0.1:8000/v1:"), provider.base_url)
        provider = at_address(provider, url)
    if provider.name == "ollama":
        return provider, ""
    hint = Notice("Enter keeps the one that is set") if provider.api_key else Notice("it is not shown as you type")
    key = ask(Notice("API key ({hint}):", hint=hint), is_secret=True)
    check_key(key)
    in_the_shell = [os.environ.get(each, "").strip() for each in provider.key_names]
    from_the_shell = next((each for each in in_the_shell if each == provider.api_key), "")
    return replace(provider, api_key=key or provider.api_key), key or from_the_shell


def _choose_time_zone(config: ConfigSource) -> None:
    given = ask(Notice("Which time zone, or big city?"), str(config.current.timezone))
    config.save("timezone", given if given.upper() == "UTC" else zone_of_city(given) or given)
    config.refresh()
    now = datetime.now(zone := config.current.timezone)
    day = WEEKDAYS[now.isoweekday() % 7]
    tell(Notice("✓ It is {now} on {day} in {zone}.", now=f"{now:%H:%M}", day=day, zone=zone))


def _add_telegram(config: ConfigSource) -> None:
    config.refresh()
    account = next(iter(config.current.settings.channels.get("telegram", {})), "default")
    ChannelSetup(config, "telegram", account).run(may_skip=True)
