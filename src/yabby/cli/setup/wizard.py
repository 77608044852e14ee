"""`yabby setup`: asks for a model, a time zone and a chat app. Each is tried and saved before the next."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from yabby.cli.gateway.control import HOW_TO_OPEN
from yabby.cli.setup.channel_setup import ChannelSetup, settings_to_edit
from yabby.cli.setup.model_step import ModelStep
from yabby.config.home import Home
from yabby.config.schema import zone_of_city
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.schedule_words import WEEKDAYS
from yabby.ui.terminal.command import command
from yabby.ui.terminal.prompts import ask, tell, until_it_works


@command("setup", opens_home=False)
def run(home: Home) -> None:
    config = settings_to_edit(home)
    steps: dict[str, Callable[[], None]] = {
        Notice("Model"): ModelStep(config).run,
        Notice("Time zone"): partial(_choose_time_zone, config),
        "Telegram": partial(_add_telegram, config),
    }
    failed = [title for title, step in steps.items() if not until_it_works(title, step)]
    places = Notice("\nThe settings are in {path}, and the secrets in {other}.", path=home.config, other=home.env)
    tell(places, indent="")
    if failed:
        left = Notice("Not set up: {names}. Run `yabby setup` again for that.", names=Notice.joined(", ", failed))
        raise YabbyError(Notice.lines([left, HOW_TO_OPEN]))
    tell(
        Notice("For WeChat, WhatsApp, Feishu, Slack or another chat app, run `yabby channels add KIND`."),
        Notice("To keep it running for your phone: `yabby start`, or for good `yabby service install`."),
        HOW_TO_OPEN,
        indent="",
    )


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
