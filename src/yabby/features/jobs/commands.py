"""Declares `yabby cron`. OpenClaw's spellings of the commands and options work too."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from yabby.ui.terminal.options import Json, group
from yabby.ui.terminal.work import Work

if TYPE_CHECKING:
    from yabby.features.jobs.model import JobSpec

commands = typer.Typer()
jobs = group(commands, "cron", "Schedule reminders, scripts and tasks.")
JobId = Annotated[str, typer.Argument(metavar="JOB", help="Its id or its name, from `yabby cron list`.")]


def _option(names: str, metavar: str | None = None, help: str | None = None) -> Any:
    """Declare an option with all its spellings. One without `help` is hidden."""
    return typer.Option(*names.split(), metavar=metavar, help=help, hidden=not help)


def _job_spec(
    name: Annotated[str | None, _option("--name", "NAME", "By default the start of its text.")] = None,
    cron: Annotated[
        str | None, _option("--schedule --cron", "EXPR", "A cron expression, such as '0 9 * * 1-5'.")
    ] = None,
    every: Annotated[str | None, _option("--every", "LENGTH", "An interval, such as 10m.")] = None,
    at: Annotated[str | None, _option("--at", "WHEN", "Once: '2030-05-01 09:00', 'tomorrow 9:00' or 3m.")] = None,
    timezone: Annotated[str | None, _option("--timezone --tz", "TZ", "By default that of the settings.")] = None,
    message: Annotated[str | None, _option("--message -m --system-event", "TEXT", "A task for the model.")] = None,
    say: Annotated[str | None, _option("--say", "TEXT", "A fixed text to send, with no model call.")] = None,
    command: Annotated[
        str | None,
        _option(
            "--command --script --trigger-script",
            "CMD",
            "A script, whose output is sent. With --message, any output wakes the model instead.",
        ),
    ] = None,
    agent: Annotated[str | None, _option("--agent", "ID", "The agent that runs it.")] = None,
    model: Annotated[str | None, _option("--model", "REF", "In place of the agent's own.")] = None,
    grants: Annotated[
        list[str] | None, _option("--grant", "'VERB SITE'", "What its runs may do unasked: fetch, connect or message.")
    ] = None,
    timeout: Annotated[float | None, _option("--timeout --timeout-seconds", "SECONDS", "For a run.")] = None,
    to: Annotated[str | None, _option("--to", "CHAT", "The chat that it reports to. By default the owner's.")] = None,
    channel: Annotated[str | None, _option("--channel")] = None,
    account: Annotated[str | None, _option("--account")] = None,
    thread: Annotated[str | None, _option("--thread-id")] = None,
    delivers: Annotated[
        bool | None, _option("--deliver/--no-deliver --announce", help="Whether its result is sent.")
    ] = None,
    # OpenClaw has these options. yabby always does what they ask for, or something that makes them needless.
    ignored_flag: Annotated[bool, _option("--exact --light-context --delete-after-run --keep-after-run")] = False,
    ignored_text: Annotated[list[str] | None, _option("--session --wake --stagger --thinking")] = None,
    skill: Annotated[str | None, _option("--skill", "NAME", "A skill to run.")] = None,
    parameters: Annotated[list[str] | None, _option("--param", "NAME=VALUE", "For the skill; may be repeated.")] = None,
) -> "JobSpec":
    """Turn the options that `create` and `edit` share into a `JobSpec`. Most are fields of the same name."""
    given = dict(locals())
    from yabby.features.jobs.model import JobSpec

    channel = None if channel == "last" else channel
    channel = f"{channel}.{account}" if channel and account else channel
    given |= {"grants": tuple(grants or ()) or None, "parameters": tuple(parameters or ()) or None}
    given["to"] = ":".join(filter(None, (channel, to, thread))) or to
    return JobSpec(**{key: value for key, value in given.items() if key in JobSpec.__dataclass_fields__})


def _with_job_options(command: Callable[..., Work]) -> Callable[..., Work]:
    """Give a command the options of `_job_spec`, and pass their `JobSpec` as the command's first argument."""
    shared, (_, *own) = list(signature(_job_spec).parameters.values()), signature(command).parameters.values()

    @wraps(command)
    def run(**given: Any) -> Work:
        return command(_job_spec(**{each.name: given.pop(each.name) for each in shared}), **given)

    # Typer reads the signature and the annotations. The help lists --skill and --param last.
    options = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared[:-2], *own, *shared[-2:])]
    vars(run)["__signature__"], run.__annotations__ = Signature(options), {x.name: x.annotation for x in options}
    return run


@jobs.command("status", hidden=True)
@jobs.command("ls", hidden=True)
@jobs.command("list")
def list_jobs(
    as_json: Json = False,
    everything: Annotated[bool, _option("--all", help="Also finished and removed ones, and the built-in.")] = False,
) -> Work:
    """List the jobs."""
    from yabby.features.jobs import cli

    return Work(partial(cli.list_jobs, everything, as_json), as_json)


@jobs.command("add", hidden=True)
@jobs.command()
@_with_job_options
def create(
    spec: "JobSpec",
    paused: Annotated[bool, _option("--paused --disabled", help="Do not start it yet.")] = False,
    as_json: Json = False,
) -> Work:
    """Add a job. It takes one of --schedule, --every and --at, and one of --message, --skill, --say and --command."""
    from yabby.features.jobs import cli

    return Work(partial(cli.create, spec, paused, as_json), as_json)


@jobs.command()
@_with_job_options
def edit(
    spec: "JobSpec",
    job: JobId,
    enabled: Annotated[bool | None, _option("--enable/--disable")] = None,
    as_json: Json = False,
) -> Work:
    """Change what is given, and leave the rest. An empty value clears a thing."""
    from yabby.features.jobs import cli

    return Work(partial(cli.edit, job, spec, enabled, as_json), as_json)


@jobs.command("get", hidden=True)
@jobs.command()
def show(job: JobId, as_json: Json = False) -> Work:
    """Show one job in full."""
    from yabby.features.jobs import cli

    return Work(partial(cli.show, job, as_json), as_json)


@jobs.command()
def run(job: JobId, force: Annotated[bool, _option("--force")] = False, as_json: Json = False) -> Work:
    """Run a job now, or the heartbeat, and show the result. Its schedule stays as it is."""
    from yabby.features.jobs import cli

    return Work(partial(cli.run_now, job, as_json), as_json)


@jobs.command("disable", hidden=True)
@jobs.command()
def pause(job: JobId, as_json: Json = False) -> Work:
    """Keep a job, and do not run it."""
    from yabby.features.jobs import cli

    return Work(partial(cli.switch, job, "paused", as_json), as_json)


@jobs.command("enable", hidden=True)
@jobs.command()
def resume(job: JobId, as_json: Json = False) -> Work:
    """Let a paused job run again, or bring back a removed one."""
    from yabby.features.jobs import cli

    return Work(partial(cli.switch, job, "active", as_json), as_json)


@jobs.command("delete", hidden=True)
@jobs.command("remove", hidden=True)
@jobs.command("rm")
def remove(job: JobId, as_json: Json = False) -> Work:
    """Remove a job."""
    from yabby.features.jobs import cli

    return Work(partial(cli.switch, job, "removed", as_json), as_json)


@jobs.command()
def runs(
    job: Annotated[
        str | None, typer.Argument(metavar="[JOB]", help="Or heartbeat, or reflection. By default all.")
    ] = None,
    key: Annotated[str | None, _option("--id")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="How many to show.")] = 20,
    as_json: Json = False,
) -> Work:
    """Show the latest runs, and the slots that were missed or skipped, with the reason."""
    from yabby.features.jobs import cli

    return Work(partial(cli.list_runs, job or key, limit, as_json), as_json)
