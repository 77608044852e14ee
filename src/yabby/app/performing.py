"""The work of one claimed run: a script, a task, a beat or a reflection."""

import json
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from yabby.app import allowance, invoking, kit, reflecting
from yabby.core import heartbeat, times
from yabby.core.errors import HaltedError, YabbyError
from yabby.core.events import ModelReplied, NoteAdded, Status
from yabby.core.jobs import Job, Report, Run
from yabby.core.kit import invoked
from yabby.core.messages import Said
from yabby.core.reports import Account
from yabby.core.text import cut_middle, one_line, quote
from yabby.core.values import Call, Label, Task, weakest
from yabby.runtime.prompt import MAX_FILE_TOKENS
from yabby.workspace.folder import among
from yabby.workspace.prompt_files import prompt_text

if TYPE_CHECKING:
    from yabby.app.turn import Turn

MOST_EARLIER_BEATS = 8
TOLD_MATTERS_FOR = timedelta(days=3)
MOST_DAYS_MADE_UP = 7
MOST_WEBHOOKS = 20

_ONLY_NEWS = "There is nothing to do but look at what has come in."


async def perform(turn: "Turn", job: Job, run: Run) -> None:
    """It goes on from wherever the journal says that the run has got to."""
    runs = turn.app.runs
    if turn.app.is_halted:
        raise HaltedError
    if runs.account(job, run).task:
        await turn.resume()
    elif job.built_in == "reflection":
        await _reflect(turn, job, run)
    elif job.built_in == "heartbeat":
        await _beat(turn, job, run)
    elif problem := _unusable_skill(turn, job):
        runs.settle(job, run, "failed", Report(cause=problem))
        return
    elif job.command:
        await _script(turn, job, run)
    else:
        await _assign(turn, job, run, "job", job.message)
    if wakes_the_model(job, account := runs.account(job, run)) and turn.session.standing.is_over:
        if job.schedule.recurs and not run.manual and allowance.holds_back(turn.app, job.agent):
            runs.skip(job, run, allowance.CAUSE)
            return
        note = NoteAdded(text=f"This job's script printed:\n{quote(account.output)}\n", label=Label.UNTRUSTED)
        await _assign(turn, job, run, "job", job.message, [note])


def _unusable_skill(turn: "Turn", job: Job) -> str:
    """Without its skill, the model would make the job up."""
    if not (isinstance(own := turn.agent.toolbox.kit, kit.SessionKit) and (named := invoked(job.message))):
        return ""
    if skill := own.skills.named(named[0]):
        return invoking.refusal(skill, by_owner=job.label is Label.OWNER, is_job=True)
    return f"There is no skill {job.skill} any more." if job.skill else ""


def wakes_the_model(job: Job, account: Account) -> bool:
    return bool(
        account.task and account.task.role == "script" and account.status == "ok" and account.output and job.message
    )


def _said(turn: "Turn", job: Job, run: Run, role: str, text: str, notes: Sequence[NoteAdded] = ()) -> Said:
    listed = None if run.manual else turn.app.store.jobs.get(job.id)
    facts = {"role": role, "job": job.id, "name": job.name, "run": run.id, "depth": job.depth}
    limits = {"timeout": None if role == "script" else job.timeout, "next_run": listed and listed.next_run}
    task = Task.model_validate({**facts, **limits, "permits": job.permits, "links": job.links})
    sender = f"the {job.built_in}" if job.built_in else f"the job “{job.name}”"
    return Said(text, job.label, sender, tuple(notes), task, unattended=not run.manual)


async def _assign(turn: "Turn", job: Job, run: Run, role: str, text: str, notes: Sequence[NoteAdded] = ()) -> None:
    if run.report.late:
        due = times.shown(run.slot, turn.app.clock.now(), turn.app.jobs.zone(job))
        notes = [*notes, NoteAdded(text=f"This run is late: it was due at {due}.", label=Label.OWNER)]
    await turn.assign(_said(turn, job, run, role, text, notes), job.model)


async def _script(turn: "Turn", job: Job, run: Run) -> None:
    """It is journalled as a call, and so meets the gate, the sandbox and the snapshots as any command does."""
    hosts = [each.target for each in job.permits if each.verb == "connect"]
    arguments = {"command": job.command, "timeout": job.timeout, "hosts": hosts}
    arguments["network"] = bool(re.search(r"https?://[\w\[]", job.command, re.I))
    call = Call(name="exec", arguments=json.dumps({x: y for x, y in arguments.items() if y}, ensure_ascii=False))
    await turn.assign(
        _said(turn, job, run, "script", job.command), None, ModelReplied(model="", parts=(call,), label=job.label)
    )


async def _beat(turn: "Turn", job: Job, run: Run) -> None:
    app, approved = turn.app, turn.agent.keeper.approved
    texts = []
    for name in among([each for each in approved.nodes() if "/" not in each], "HEARTBEAT.md"):
        try:
            texts.append(prompt_text(approved.read(name)))
        except ValueError as error:
            app.runs.settle(job, run, "failed", Report(cause=f"{name} cannot be read. {error}."))
            return
    journal = turn.session.journal
    unseen = journal.events[max(journal.standing.asked_at, journal.standing.message_at) + 1 :]
    news = [x for x in unseen if isinstance(x, NoteAdded) and x.label is Label.UNTRUSTED][-MOST_WEBHOOKS:]
    if not (texts := list(filter(heartbeat.has_work, texts)) or [_ONLY_NEWS] * bool(news)):
        app.runs.skip(job, run, "HEARTBEAT.md has nothing to do.")
    elif not run.manual and allowance.holds_back(app, job.agent):
        app.runs.skip(job, run, allowance.CAUSE)
    else:
        head, left_out, tail = cut_middle("\n\n".join(texts), min(MAX_FILE_TOKENS, turn.agent.window() // 8))
        text = (
            f"{head}\n[Too long: {left_out:,} characters are left out. Use read to see them.]\n{tail}"
            if left_out
            else head
        )
        await _assign(turn, job, run, "heartbeat", text, [*_earlier_beats(turn, job), *news])


def _earlier_beats(turn: "Turn", job: Job) -> list[NoteAdded]:
    if not (runs := turn.app.store.jobs.runs_that_took_place(job.id, MOST_EARLIER_BEATS)):
        return []
    # What it has told the owner matters longer than what it has looked at, or it would tell them again.
    zone, spoke = turn.agent.timezone, turn.app.store.jobs.runs_that_spoke(job.id, runs[0].at - TOLD_MATTERS_FOR)
    kept = {each.id: each for each in [*spoke[:MOST_EARLIER_BEATS], *runs] if each.report.said or each.report.did}
    lines = [f"The last heartbeat was at {runs[0].at.astimezone(zone):%a %Y-%m-%d %H:%M}."]
    for _, run in sorted(kept.items()):
        parts = {"did": "; ".join(run.report.did), "told the owner": run.report.said}
        what = " and ".join(f"{verb}: {one_line(text, 400)}" for verb, text in parts.items() if text)
        lines.append(quote(f"{run.at.astimezone(zone):%a %H:%M} you {what}"))
    return [NoteAdded(text="\n".join([*lines, ""]), label=weakest([each.report.label for each in kept.values()]))]


async def _reflect(turn: "Turn", job: Job, run: Run) -> None:
    """On the slot's day and those that were slept through. A slot before noon is for the day before."""
    app, zone, half = turn.app, turn.agent.timezone, timedelta(hours=12)
    slot, now = run.slot.astimezone(zone), app.clock.now().astimezone(zone)
    first = now.date() if run.manual else (slot - half).date()
    days = [first + timedelta(n) for n in range(max(0, (now - slot).days) + 1)][:MOST_DAYS_MADE_UP]
    if not (days := [each for each in days if reflecting.has_news(app, job.agent, each)]):
        app.runs.skip(job, run, "You had said nothing that day.")
        return
    notices: list[str] = []
    for day in days:
        if not run.manual and allowance.holds_back(app, job.agent):
            app.runs.skip(job, run, f"{allowance.CAUSE} To make up for it: yabby memory reflect {day}")
            return
        try:
            notices += await reflecting.reflect(turn, day)
        except HaltedError:
            raise
        except YabbyError as error:
            cause = f"{error} To try again: yabby memory reflect {day}"
            app.runs.settle(job, run, "failed", Report(cause=cause, said="\n".join(notices)))
            return
        if turn.result.status is Status.STOPPED:
            break
    if any(not each.startswith(reflecting.ROUTINE) for each in notices):  # MEMORY.md has changed, or should
        app.runs.reporter.tell(job, "\n".join(notices), quiet=True)
    app.runs.settle(
        job, run, "stopped" if turn.result.status is Status.STOPPED else "ok", Report(said="\n".join(notices))
    )
