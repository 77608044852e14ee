"""`yabby channels`: lists the accounts in chat apps, and adds one."""

import re
from importlib.resources import files
from typing import Annotated

from yabby.app.remote import Remote
from yabby.channels.specs import CHANNEL_SPECS
from yabby.cli.gateway.control import gateway_status
from yabby.cli.setup import install
from yabby.cli.setup.channel_setup import ChannelSetup, settings_to_edit
from yabby.config.home import Home
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.extras import MissingError
from yabby.ui.terminal.command import Json, argument, command, option
from yabby.ui.terminal.output import out, print_result, table
from yabby.ui.terminal.prompts import agrees, tell, until_it_works


@command("channels list")
async def show(config: ConfigSource, as_json: Json = False) -> None:
    """List the accounts in chat apps."""
    remote = Remote.find(config.home)
    running = {each["name"]: each for each in (await gateway_status(remote))["channels"]} if remote else {}
    accounts = []
    for name, account in config.current.accounts.items():
        status = running.get(name, {"state": "off", "fault": None})
        settings = account.table.model_dump(include={"agent", "owners", "guests", "groups"})
        accounts.append({"name": name, "state": status["state"], "fault": status["fault"], **settings})
    rows = [[each["name"], each["state"], each["agent"], " ".join(each["owners"]) or "none"] for each in accounts]
    advice = f"None is set up. Run `yabby channels add KIND` with one of {', '.join(CHANNEL_SPECS)}."
    print_result(as_json, accounts, table(["account", "state", "agent", "owners"], rows, if_empty=advice))


@command("channels add", opens_home=False)
def add(
    home: Home,
    kind: Annotated[str, argument("KIND", "telegram, whatsapp, discord, line, feishu, lark or slack.")],
    account: Annotated[str, option("--account", "NAME", "A name, for a further account of one kind.")] = "default",
    agent: Annotated[str | None, option("--agent", "ID", "The agent that answers there.")] = None,
) -> None:
    """Set up an account, or change its credentials, and try it."""
    kind, account, agent = kind.lower(), account.lower(), agent and agent.lower()
    if kind not in CHANNEL_SPECS:
        raise UsageError(f"Name one of {', '.join(CHANNEL_SPECS)}.")
    if not re.fullmatch(r"\w[\w-]{0,63}", account, re.A):
        raise UsageError("An account's name may hold only ASCII letters, digits, - and _.")
    config = settings_to_edit(home)
    if agent not in (None, *(agents := config.current.agents)):
        raise UsageError(f"There is no agent {agent}, only {', '.join(agents)}. Add [agents.{agent}] to {home.config}.")
    if (extra := CHANNEL_SPECS[kind].extra) and (commands := install.for_a_chat_app(extra)):
        tell(f"{CHANNEL_SPECS[kind].title} needs more software.")
        if not agrees("Install it now?"):
            raise MissingError("Nothing was set up.", extra)
        install.carry_out(commands, extra)
    setup = ChannelSetup(config, kind, account, agent)
    if not until_it_works(CHANNEL_SPECS[kind].title, setup.run):
        raise YabbyError(f"{setup.name} is not ready. Run this again to finish it.")
    start = "The gateway has taken it up." if Remote.find(home) else "To be answered there, run `yabby gateway`."
    out(f"\n{setup.name} is in {home.config}. {start}")


@command("channels manifest", opens_home=False)
def print_manifest() -> None:
    """Print the manifest from which Slack makes the app."""
    out((files("yabby.channels") / "slack" / "manifest.json").read_text("utf-8").strip())
