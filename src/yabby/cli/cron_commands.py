"""The commands and options of `yabby cron`, with OpenClaw's spellings beside ours, and of `yabby usage`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from yabby.cli.options import Json, group

if TYPE_CHECKING:
    from yabby.core.jobs import Order, State

commands = typer.Typer()


def _text(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


JobId = Annotated[str, typer.Argument(metavar="JOB", help="Its id or its name, from `yabby cron list`.")]
Name = Annotated[str | None, _text("--name", metavar="NAME", help="By default the start of its text.")]
Cron = Annotated[
    str | None, _text("--schedule", "--cron", metavar="EXPR", help="A cron expression, such as '0 9 * * 1-5'.")
]
Every = Annotated[str | None, _text("--every", metavar="LENGTH", help="An interval, such as 10m.")]
At = Annotated[str | None, _text("--at", metavar="WHEN", help="Once: '2030-05-01 09:00', 'tomorrow 9:00' or 3m.")]
Zone = Annotated[str | None, _text("--timezone", "--tz", metavar="TZ", help="By default that of the settings.")]
Message = Annotated[
    str | None, _text("--message", "-m", "--system-event", metavar="TEXT", help="A task for the model.")
]
Say = Annotated[str | None, _text("--say", metavar="TEXT", help="A fixed text to send, with no model call.")]
Command = Annotated[
    str | None,
    _text(
        *("--command", "--script", "--trigger-script"),
        metavar="CMD",
        help="A script, whose output is sent. With --message, any output wakes the model instead.",
    ),
]
Agent = Annotated[str | None, _text("--agent", metavar="ID", help="The agent that runs it.")]
Model = Annotated[str | None, _text("--model", metavar="REF", help="In place of the agent's own.")]
Grants = Annotated[
    list[str] | None,
    _text("--grant", metavar="'VERB SITE'", help="What its runs may do unasked: fetch, connect or message."),
]
Skill = Annotated[str | None, _text("--skill", metavar="NAME", help="A skill to run.")]
Parameters = Annotated[list[str] | None, _text("--param", metavar="NAME=VALUE", help="For the skill; may be repeated.")]
Timeout = Annotated[float | None, _text("--timeout", "--timeout-seconds", metavar="SECONDS", help="For a run.")]
To = Annotated[str | None, _text("--to", metavar="CHAT", help="The chat that it reports to. By default the owner's.")]
Channel = Annotated[str | None, typer.Option("--channel", hidden=True)]
Account = Annotated[str | None, typer.Option("--account", hidden=True)]
Thread = Annotated[str | None, typer.Option("--thread-id", hidden=True)]
Deliver = Annotated[
    bool | None, typer.Option("--deliver/--no-deliver", "--announce", help="Whether its result is sent.")
]
# OpenClaw has these, and yabby always does what they ask for, or something that makes them needless.
Needless = Annotated[
    bool, typer.Option("--exact", "--light-context", "--delete-after-run", "--keep-after-run", hidden=True)
]
NeedlessText = Annotated[list[str] | None, typer.Option("--session", "--wake", "--stagger", "--thinking", hidden=True)]


def _order(given: dict[str, Any]) -> "Order":
    from yabby.core.jobs import Order

    channel = None if given["channel"] == "last" else given["channel"]
    channel = f"{channel}.{given['account']}" if channel and given["account"] else channel
    to = ":".join(filter(None, (channel, given["to"], given["thread"]))) or given["to"]
    known = {name: given[name] for name in Order.__dataclass_fields__ if name != "to"}
    known.update({name: tuple(given[name]) if given[name] else None for name in ("grants", "parameters")})
    return Order(**known, to=to)


def list_jobs(
    as_json: Json = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Also finished and removed ones, and the built-in.")
    ] = False,
) -> None:
    """List the jobs."""
    from yabby.cli import cron, runner

    runner.run(lambda app: cron.list_jobs(app, everything, as_json), as_json)


jobs = group(commands, "cron", "Schedule reminders, scripts and tasks.", list_jobs)
jobs.command("ls", hidden=True)(list_jobs)
jobs.command("status", hidden=True)(list_jobs)


@jobs.command("add", hidden=True)
@jobs.command("create")
def create(
    name: Name = None,
    cron: Cron = None,
    every: Every = None,
    at: At = None,
    timezone: Zone = None,
    message: Message = None,
    say: Say = None,
    command: Command = None,
    agent: Agent = None,
    model: Model = None,
    grants: Grants = None,
    timeout: Timeout = None,
    to: To = None,
    channel: Channel = None,
    account: Account = None,
    thread: Thread = None,
    delivers: Deliver = None,
    paused: Annotated[bool, typer.Option("--paused", "--disabled", help="Do not start it yet.")] = False,
    needless: Needless = False,
    needless_text: NeedlessText = None,
    as_json: Json = False,
    skill: Skill = None,
    parameters: Parameters = None,
) -> None:
    """Add a job. It takes one of --schedule, --every and --at, and one of --message, --skill, --say and --command."""
    order = _order(locals())
    from yabby.cli import cron as work
    from yabby.cli import runner

    runner.run(lambda app: work.create(app, order, paused, as_json), as_json)


@jobs.command()
def edit(
    job: JobId,
    name: Name = None,
    cron: Cron = None,
    every: Every = None,
    at: At = None,
    timezone: Zone = None,
    message: Message = None,
    say: Say = None,
    command: Command = None,
    agent: Agent = None,
    model: Model = None,
    grants: Grants = None,
    timeout: Timeout = None,
    to: To = None,
    channel: Channel = None,
    account: Account = None,
    thread: Thread = None,
    delivers: Deliver = None,
    enabled: Annotated[bool | None, typer.Option("--enable/--disable", hidden=True)] = None,
    needless: Needless = False,
    needless_text: NeedlessText = None,
    as_json: Json = False,
    skill: Skill = None,
    parameters: Parameters = None,
) -> None:
    """Change what is given, and leave the rest. An empty value clears a thing."""
    order = _order(locals())
    from yabby.cli import cron as work
    from yabby.cli import runner

    runner.run(lambda app: work.edit(app, job, order, enabled, as_json), as_json)


@jobs.command("get", hidden=True)
@jobs.command()
def show(job: JobId, as_json: Json = False) -> None:
    """Show one job in full."""
    from yabby.cli import cron, runner

    runner.run(lambda app: cron.show(app, job, as_json), as_json)


@jobs.command()
def run(
    job: JobId, force: Annotated[bool, typer.Option("--force", hidden=True)] = False, as_json: Json = False
) -> None:
    """Run a job now, or the heartbeat, and show the result. Its schedule stays as it is."""
    from yabby.cli import cron, runner

    runner.run(lambda app: cron.run(app, job, as_json), as_json)


def _switch(job: str, state: "State", as_json: bool) -> None:
    from yabby.cli import cron, runner

    runner.run(lambda app: cron.switch(app, job, state, as_json), as_json)


@jobs.command("disable", hidden=True)
@jobs.command()
def pause(job: JobId, as_json: Json = False) -> None:
    """Keep a job, and do not run it."""
    _switch(job, "paused", as_json)


@jobs.command("enable", hidden=True)
@jobs.command()
def resume(job: JobId, as_json: Json = False) -> None:
    """Let a paused job run again, or bring back a removed one."""
    _switch(job, "active", as_json)


@jobs.command("delete", hidden=True)
@jobs.command("remove", hidden=True)
@jobs.command("rm")
def remove(job: JobId, as_json: Json = False) -> None:
    """Remove a job."""
    _switch(job, "removed", as_json)


@jobs.command()
def runs(
    job: Annotated[
        str | None, typer.Argument(metavar="[JOB]", help="Or heartbeat, or reflection. By default all.")
    ] = None,
    key: Annotated[str | None, typer.Option("--id", hidden=True)] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="How many to show.")] = 20,
    as_json: Json = False,
) -> None:
    """Show the latest runs, and the slots that were missed or skipped, with the reason."""
    from yabby.cli import cron, runner

    runner.run(lambda app: cron.runs(app, job or key, limit, as_json), as_json)


class By(StrEnum):
    DAY = "day"
    AGENT = "agent"
    JOB = "job"
    MODEL = "model"


@commands.command()
def usage(
    by: Annotated[
        list[By] | None, typer.Option(case_sensitive=False, help="What to sum by. Give it twice to cross two.")
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=3660, metavar="N", help="How far back, today included.")] = 30,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Only this agent's.")] = None,
    as_json: Json = False,
) -> None:
    """Show tokens and cost by day, agent, job and model."""
    from yabby.cli import runner, spending

    runner.run(lambda app: spending.show(app, [each.value for each in by or ()], days, agent, as_json), as_json)
