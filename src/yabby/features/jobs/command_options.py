"""`JobOptions`: the options that `yabby cron create` and `edit` share. OpenClaw's spellings work too."""

from typing import Annotated

from yabby.features.jobs.model import JobSpec
from yabby.ui.terminal.command import OptionGroup, option


def _job_spec(
    name: Annotated[str | None, option("--name", "NAME", "By default the start of its text.")] = None,
    cron: Annotated[
        str | None, option("--schedule --cron", "EXPR", "A cron expression, such as '0 9 * * 1-5'.")
    ] = None,
    every: Annotated[str | None, option("--every", "LENGTH", "An interval, such as 10m.")] = None,
    at: Annotated[str | None, option("--at", "WHEN", "Once: '2030-05-01 09:00', 'tomorrow 9:00' or 3m.")] = None,
    timezone: Annotated[str | None, option("--timezone --tz", "TZ", "By default that of the settings.")] = None,
    message: Annotated[str | None, option("--message -m --system-event", "TEXT", "A task for the model.")] = None,
    say: Annotated[str | None, option("--say", "TEXT", "A fixed text to send, with no model call.")] = None,
    command: Annotated[
        str | None,
        option(
            "--command --script --trigger-script",
            "CMD",
            "A script, whose output is sent. With --message, any output wakes the model instead.",
        ),
    ] = None,
    agent: Annotated[str | None, option("--agent", "ID", "The agent that runs it.")] = None,
    model: Annotated[str | None, option("--model", "REF", "In place of the agent's own.")] = None,
    grants: Annotated[
        list[str] | None, option("--grant", "'VERB SITE'", "What its runs may do unasked: fetch, connect or message.")
    ] = None,
    timeout: Annotated[float | None, option("--timeout --timeout-seconds", "SECONDS", "For a run.")] = None,
    to: Annotated[str | None, option("--to", "CHAT", "The chat that it reports to. By default the owner's.")] = None,
    channel: Annotated[str | None, option("--channel")] = None,
    account: Annotated[str | None, option("--account")] = None,
    thread: Annotated[str | None, option("--thread-id")] = None,
    delivers: Annotated[
        bool | None, option("--deliver/--no-deliver --announce", help="Whether its result is sent.")
    ] = None,
    # OpenClaw has these options. yabby always does what they ask for, or something that makes them needless.
    ignored_flag: Annotated[bool, option("--exact --light-context --delete-after-run --keep-after-run")] = False,
    ignored_text: Annotated[list[str] | None, option("--session --wake --stagger --thinking")] = None,
    skill: Annotated[str | None, option("--skill", "NAME", "A skill to run.")] = None,
    parameters: Annotated[list[str] | None, option("--param", "NAME=VALUE", "For the skill; may be repeated.")] = None,
) -> JobSpec:
    """Turn the options into a `JobSpec`. Most are fields of the same name."""
    given = dict(locals())
    channel = None if channel == "last" else channel
    channel = f"{channel}.{account}" if channel and account else channel
    given |= {"grants": tuple(grants or ()) or None, "parameters": tuple(parameters or ()) or None}
    given["to"] = ":".join(filter(None, (channel, to, thread))) or to
    return JobSpec(**{key: value for key, value in given.items() if key in JobSpec.__dataclass_fields__})


JobOptions = Annotated[JobSpec, OptionGroup(_job_spec)]
