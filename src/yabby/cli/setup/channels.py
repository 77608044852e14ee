"""`yabby channels`: lists, adds and removes the accounts in chat apps."""

import json
import re
from importlib.resources import files
from typing import Annotated

from yabby.app.remote import Remote
from yabby.channels.specs import CHANNEL_SPECS
from yabby.cli.gateway.control import gateway_status
from yabby.cli.setup.channel_setup import ChannelSetup, settings_to_edit
from yabby.config.home import Home
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.extras import MissingError
from yabby.features.chat_apps.removal import ChatAppRemoval
from yabby.features.install.commands import carry_out
from yabby.features.install.plan import for_a_chat_app
from yabby.ui.terminal.command import Json, argument, command, option
from yabby.ui.terminal.output import out, print_result, table, translated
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
    rows = [
        [x["name"], Notice.in_context("state", x["state"]), x["agent"], " ".join(x["owners"]) or Notice("none")]
        for x in accounts
    ]
    advice = Notice(
        "None is set up. Run `yabby channels add KIND` with one of {names}.", names=Notice.joined(", ", CHANNEL_SPECS)
    )
    print_result(
        as_json,
        accounts,
        table(
            [
                Notice.in_context("column", "account"),
                Notice.in_context("column", "state"),
                Notice.in_context("column", "agent"),
                Notice.in_context("column", "owners"),
            ],
            rows,
            if_empty=advice,
        ),
    )


@command("channels add", opens_home=False)
def add(
    home: Home,
    kind: Annotated[
        str, argument("KIND", "telegram, whatsapp, discord, line, feishu, lark, slack, wechat, wecom, dingtalk or qq.")
    ],
    account: Annotated[str, option("--account", "NAME", "A name, for a further account of one kind.")] = "default",
    agent: Annotated[str | None, option("--agent", "ID", "The agent that answers there.")] = None,
) -> None:
    """Set up an account, or change its credentials, and try it."""
    kind, account, agent = kind.lower(), account.lower(), agent and agent.lower()
    if kind not in CHANNEL_SPECS:
        raise UsageError(Notice("Name one of {names}.", names=Notice.joined(", ", CHANNEL_SPECS)))
    if not re.fullmatch(r"\w[\w-]{0,63}", account, re.A):
        raise UsageError(Notice("An account's name may hold only ASCII letters, digits, - and _."))
    config = settings_to_edit(home)
    if agent not in (None, *(agents := config.current.agents)):
        raise UsageError(
            Notice(
                "There is no agent {agent}, only {names}. Add [agents.{agent}] to {path}.",
                agent=agent,
                names=Notice.joined(", ", agents),
                path=home.config,
            )
        )
    if (extra := CHANNEL_SPECS[kind].extra) and not (plan := for_a_chat_app(extra)).is_empty:
        tell(Notice("{title} needs more software.", title=CHANNEL_SPECS[kind].title))
        if not agrees(Notice("Install it now?")):
            raise MissingError(Notice("Nothing was set up."), extra)
        carry_out(plan)
    setup = ChannelSetup(config, kind, account, agent)
    if not until_it_works(CHANNEL_SPECS[kind].title, setup.run):
        raise YabbyError(Notice("{name} is not ready. Run this again to finish it.", name=setup.name))
    start = (
        Notice("The gateway has taken it up.")
        if Remote.find(home)
        else Notice("To be answered there, run `yabby gateway`.")
    )
    out(Notice("\n{name} is in {path}. {start}", name=setup.name, path=home.config, start=start))


@command("channels remove", "rm")
def remove(
    removal: ChatAppRemoval,
    account: Annotated[str, argument("ACCOUNT", "From `yabby channels list`, or a kind that has only one.")],
    as_json: Json = False,
) -> None:
    """Take an account out of the settings, with its keys. Its conversations are kept."""
    name = removal.remove(account)
    print_result(as_json, {"name": name}, Notice("Removed {name}.", name=name))


@command("channels manifest", opens_home=False)
def print_manifest() -> None:
    """Print the manifest from which Slack makes the app."""
    manifest = (files("yabby.channels") / "slack" / "manifest.json").read_text("utf-8").strip()
    for description in (Notice("A personal agent"), Notice("Give yabby a command")):  # a bot cannot change them later
        manifest = manifest.replace(json.dumps(description), json.dumps(translated(description), ensure_ascii=False))
    out(manifest)
