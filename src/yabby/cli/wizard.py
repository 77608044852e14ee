"""`yabby setup`. Each step is tried before it is saved, and saved before the next begins."""

import asyncio
import os
from dataclasses import replace
from datetime import datetime

from yabby.app import Home, config
from yabby.app.adopting import OTHER, adopt_model, at_address, check_key
from yabby.app.config_file import save_setting
from yabby.app.settings import zone_of_city
from yabby.cli.asking import ask, until_it_works
from yabby.cli.enrolling import Enrolment
from yabby.cli.output import out
from yabby.core.errors import UsageError, YabbyError
from yabby.models import Provider, catalog
from yabby.models.providers import EMBEDDED, LOCAL

_ABOUT = {OTHER: " (any OpenAI-compatible server)", LOCAL: " (a small model on this computer, only for a first try)"}


def run() -> None:
    home = Home.of(os.environ)
    home.create()
    wizard = _Wizard(home)
    steps = {"Model": wizard.model, "Time zone": wizard.time_zone, "Telegram": wizard.telegram}
    failed = [title for title, step in steps.items() if not until_it_works(title, step)]
    out(f"\nThe settings are in {home.config}, and the secrets in {home.env}.")
    if failed:
        raise YabbyError(f"Not set up: {', '.join(failed)}. Run `yabby setup` again for that.")
    out("For WhatsApp, Discord, LINE, Feishu, Lark or Slack, run `yabby channels add KIND`.")
    out("Chat here with `yabby`. To keep it running for your phone: `yabby service install`, or `yabby gateway`.")


class _Wizard:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._config = config.load(home, os.environ)

    def _set(self, key: str, value: str, add: bool = False) -> None:
        save_setting(self._home.config, key, value, lambda text: config.load(self._home, os.environ, text), add)
        self._config = config.load(self._home, os.environ)

    def model(self) -> None:
        providers = self._config.providers
        now = catalog.resolve(self._config.agents["main"].model or catalog.default(providers), providers)
        names = [*(each for each in providers if each not in (LOCAL, OTHER)), OTHER, LOCAL]
        for number, name in enumerate(names, 1):
            out(f"  {number}. {name}{_ABOUT.get(name, '')}")
        choice = ask("Which provider?", names[0] if now == EMBEDDED else now.partition("/")[0]).lower()
        name = {str(number): each for number, each in enumerate(names, 1)}.get(choice, choice)
        if name not in names:
            raise UsageError(f"Answer with a number from 1 to {len(names)}, or a name.")
        if name == LOCAL:
            self._set("agents.main.model", now if now.startswith(f"{LOCAL}/") else EMBEDDED)
            out("  It is downloaded at the first message, so it was not tried.")
            return
        provider, key = self._credentials(providers.get(name, Provider(name)))
        usual = now.partition("/")[2] if now.startswith(f"{name}/") else provider.default_model or ""
        reference = catalog.resolve(f"{name}/{ask('Which model?', usual).removeprefix(f'{name}/')}", {name: provider})
        remark = asyncio.run(adopt_model(self._home, os.environ, reference, provider, key))
        self._config = config.load(self._home, os.environ)
        if remark:
            out(f"  {remark}")
        out(f"  ✓ {reference} answers.")
        if name == "ollama":
            out("  Ollama's window is often only 4,096 tokens, so chats are summarised early. For more, start it with")
            out("  OLLAMA_CONTEXT_LENGTH=32000.")

    def _credentials(self, provider: Provider) -> tuple[Provider, str]:
        """Returns the key too, if it is to be saved. One from the shell is, which a service would not see."""
        if provider.name == OTHER:
            url = ask("Its address, such as http://127.0.0.1:8000/v1:", provider.base_url)
            provider = at_address(provider, url)
        if provider.name == "ollama":
            return provider, ""
        hint = "Enter keeps the one that is set" if provider.api_key else "it is not shown as you type"
        key = ask(f"API key ({hint}):", is_secret=True)
        check_key(key)
        in_the_shell = provider.api_key in [os.environ.get(each, "").strip() for each in provider.key_names]
        return replace(provider, api_key=key or provider.api_key), key or (provider.api_key or "") * in_the_shell

    def time_zone(self) -> None:
        given = ask("Which time zone, or big city?", str(self._config.timezone))
        self._set("timezone", given if given.upper() == "UTC" else zone_of_city(given) or given)
        out(f"  ✓ It is {datetime.now(self._config.timezone):%H:%M on %A} in {self._config.timezone}.")

    def telegram(self) -> None:
        account = next(iter(self._config.settings.channels.get("telegram", {})), "default")
        Enrolment(self._home, "telegram", account).run(may_skip=True)
