"""`yabby setup`: asks for a model, a time zone and a chat app. Each is tried and saved before the next."""

import asyncio
import os
from dataclasses import replace
from datetime import datetime
from functools import partial

from yabby.cli.setup.channel_setup import ChannelSetup, settings_to_edit
from yabby.config.home import Home
from yabby.config.schema import zone_of_city
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.features.providers.setup import OTHER, at_address, check_key, set_up_model
from yabby.models import catalog
from yabby.models.providers import EMBEDDED, LOCAL, Provider
from yabby.ui.terminal.command import command
from yabby.ui.terminal.output import out
from yabby.ui.terminal.prompts import ask, tell, until_it_works

_ABOUT = {OTHER: " (any OpenAI-compatible server)", LOCAL: " (a small model on this computer, only for a first try)"}


@command("setup", opens_home=False)
def run(home: Home) -> None:
    config = settings_to_edit(home)
    steps = {"Model": _choose_model, "Time zone": _choose_time_zone, "Telegram": _add_telegram}
    failed = [title for title, step in steps.items() if not until_it_works(title, partial(step, config))]
    out(f"\nThe settings are in {home.config}, and the secrets in {home.env}.")
    if failed:
        raise YabbyError(f"Not set up: {', '.join(failed)}. Run `yabby setup` again for that.")
    out("For WhatsApp, Discord, LINE, Feishu, Lark or Slack, run `yabby channels add KIND`.")
    out("Chat here with `yabby`. To keep it running for your phone: `yabby service install`, or `yabby gateway`.")


def _choose_model(config: ConfigSource) -> None:
    config.refresh()
    providers = config.current.providers
    current = catalog.resolve(config.current.agents["main"].model or catalog.default(providers), providers)
    names = [*(each for each in providers if each not in (LOCAL, OTHER)), OTHER, LOCAL]
    for number, name in enumerate(names, 1):
        tell(f"{number}. {name}{_ABOUT.get(name, '')}")
    choice = ask("Which provider?", names[0] if current == EMBEDDED else current.partition("/")[0]).lower()
    name = {str(number): each for number, each in enumerate(names, 1)}.get(choice, choice)
    if name not in names:
        raise UsageError(f"Answer with a number from 1 to {len(names)}, or a name.")
    if name == LOCAL:
        config.save("agents.main.model", current if current.startswith(f"{LOCAL}/") else EMBEDDED)
        tell("It is downloaded at the first message, so it was not tried.")
        return
    provider, key = _ask_for_credentials(providers.get(name, Provider(name)))
    usual = current.partition("/")[2] if current.startswith(f"{name}/") else provider.default_model or ""
    reference = catalog.resolve(f"{name}/{ask('Which model?', usual).removeprefix(f'{name}/')}", {name: provider})
    if remark := asyncio.run(set_up_model(config, reference, provider, key)):
        tell(remark)
    tell(f"✓ {reference} answers.")
    if name == "ollama":
        tell("Ollama's window is often only 4,096 tokens, so chats are summarised early. For more, start it with")
        tell("OLLAMA_CONTEXT_LENGTH=32000.")


def _ask_for_credentials(provider: Provider) -> tuple[Provider, str]:
    """Return the provider, and any key to save. A key from the shell is saved too, since a service would not see it."""
    if provider.name == OTHER:
        url = ask("Its address, such as http://127.0.0.1:8000/v1:", provider.base_url)
        provider = at_address(provider, url)
    if provider.name == "ollama":
        return provider, ""
    hint = "Enter keeps the one that is set" if provider.api_key else "it is not shown as you type"
    key = ask(f"API key ({hint}):", is_secret=True)
    check_key(key)
    in_the_shell = [os.environ.get(each, "").strip() for each in provider.key_names]
    from_the_shell = next((each for each in in_the_shell if each == provider.api_key), "")
    return replace(provider, api_key=key or provider.api_key), key or from_the_shell


def _choose_time_zone(config: ConfigSource) -> None:
    given = ask("Which time zone, or big city?", str(config.current.timezone))
    config.save("timezone", given if given.upper() == "UTC" else zone_of_city(given) or given)
    config.refresh()
    tell(f"✓ It is {datetime.now(config.current.timezone):%H:%M on %A} in {config.current.timezone}.")


def _add_telegram(config: ConfigSource) -> None:
    config.refresh()
    account = next(iter(config.current.settings.channels.get("telegram", {})), "default")
    ChannelSetup(config, "telegram", account).run(may_skip=True)
