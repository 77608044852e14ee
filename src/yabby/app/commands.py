"""The slash commands of every chat. They are answered by code, and never reach the model."""

import difflib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from yabby.app import reminders, stopping, undoing, wiring
from yabby.app.invoking import refusal
from yabby.app.kit import SessionKit
from yabby.app.skills import SkillShelf
from yabby.core import instructions, room, times
from yabby.core.errors import UsageError
from yabby.core.events import (
    Answer,
    ConversationStarted,
    InstructionDropped,
    ModelChosen,
    Status,
)
from yabby.core.jobs import State
from yabby.core.messages import Arrival
from yabby.core.rules import Rule
from yabby.core.skill_file import same_name
from yabby.core.text import one_line
from yabby.core.values import Usage
from yabby.runtime import Loop
from yabby.sandbox.shell import detect

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.turn import Turn

_STOP = re.compile(
    r"\W*(?:(?:please\W+)?stop(?:\W+(?:it|now|please|stop))*"
    r"|(?:[请請快先]|[马馬]上|立[刻即])*(?:(?:[暂暫]?停(?:止|下[来來]?|一下)?|[别別]做了|住手)[吧啊呀]?\W*)+)\W*",
    re.I,
)
OUTLAST_A_STOP = ("rule", "rules", "model", "jobs", "skills", "status", "help", "stop")
"""If they are still waiting when a stop comes, they are carried out after it."""
NEED_NO_FILES = ("stop", "resume", "help", "rule", "rules", "model", "jobs")
PUBLIC = ("stop", "new", "help")
"""The others show or change what is the owner's, so a group or a guest cannot use them."""
MOST_SKILLS_LISTED = 50
_YESES = (Answer.ONCE, Answer.TASK, Answer.ALWAYS)
_COMMAND = re.compile(r"[/／]([A-Za-z]+)(?:\s+(.*))?", re.S)


@dataclass(frozen=True)
class Command:
    name: str
    argument: str = ""

    @property
    def halts(self) -> bool:
        return self.name == "stop" and self.argument.lower().strip("-. ") == "all"

    @property
    def may_be_a_skill(self) -> bool:
        return self.name not in COMMANDS

    async def run(self, turn: "Turn") -> None:
        if self.may_be_a_skill:
            shelf = _shelf(turn)
            if shelf and (skill := shelf.named(self.name)):
                if problem := refusal(skill):
                    raise UsageError(problem)
                await turn.take(f"/{self.name}")
                return
            known = [*COMMANDS, *(same_name(each.name) for each in (shelf.usable() if shelf else ()))]
            near = "".join(f" Did you mean /{each}?" for each in difflib.get_close_matches(self.name, known, 1))
            raise UsageError(f"There is no command /{self.name}.{near} /help lists them.")
        await COMMANDS[self.name](turn, self.argument)


def parse(text: str) -> Command | None:
    """A message that starts with a path, as in "/tmp is full", is no command."""
    if len(text) < 100 and _STOP.fullmatch(text):
        return Command("stop")
    if (found := _COMMAND.fullmatch(text.strip())) and (found[1].lower() in COMMANDS or not found[2]):
        return Command(found[1].lower(), found[2] or "")
    return None


def name_in(arrival: Arrival) -> str | None:
    command = parse(arrival.text) if arrival.command else None
    return command.name if command else None


async def _stop(turn: "Turn", argument: str) -> None:
    """Stop the turn, its commands, sub-agents, waits and approvals. Reminders stay. /stop all halts until /resume."""
    app, session, source, everything = turn.app, turn.session, turn.source, Command("stop", argument).halts
    saw_it_stop = turn.result.status is Status.STOPPED
    has_told = await turn.stop() or saw_it_stop or source.has_interrupted
    waiting = app.store.inbox.waiting(session.journal.agent, session.journal.key)
    earlier = [x for x in waiting if x.id <= (source.newest_row or 0) and x.arrival.wakes and x.id not in source.rows]
    # A command that has begun may have been carried out, and speaks for itself.
    if dropped := [
        x for x in earlier if name_in(x.arrival) not in OUTLAST_A_STOP and not (x.arrival.command and x.attempts)
    ]:
        stopping.drop(session, dropped)
    if everything or (source.chat and source.chat.private):  # also a webhook's run that reports to this chat
        with session.braking():
            others = await app.brake.stop(None if everything else source.chat, session, source.newest_row)
        has_told |= bool(others)
        for name, notices in others.items() if everything else ():
            turn.tell(f"{name}: {' '.join(notices)}")
    if saw_it_stop:
        turn.result.status = Status.DONE  # as far as the one who said stop is concerned
    if everything and app.is_halted:
        turn.tell("Every agent is halted until you say /resume.")
    elif dropped and not source.chat:
        turn.tell(f"Messages that were waiting, and are dropped: {len(dropped)}.")
    elif not (has_told or dropped):
        was_elsewhere = session.standing.turn.status is Status.STOPPED and not app.resident
        turn.tell("Stopped." if was_elsewhere else "Nothing is running.")
    _name_reminders(turn)


def _name_reminders(turn: "Turn") -> None:
    if notice := reminders.remaining(turn.session):
        turn.tell(notice)


async def _resume(turn: "Turn", argument: str) -> None:
    """Let the agents go on after /stop all."""
    turn.tell("The agents can run again." if turn.app.is_halted else "Nothing was halted.")
    turn.app.halt(False)


async def _new(turn: "Turn", argument: str) -> None:
    """Start a fresh conversation. The journal keeps the old one."""
    await turn.stop()
    turn.loop.append(ConversationStarted())
    turn.result.reply, turn.result.status = "", Status.DONE
    turn.tell("Started a fresh conversation.")
    _name_reminders(turn)
    if argument:
        await turn.take(argument)


async def _compact(turn: "Turn", argument: str) -> None:
    """Summarise all but the last turns now. It happens by itself before the window is full."""

    async def compact(loop: Loop) -> None:
        if not await loop.compactor.on_request(turn.agent.models[0]):
            turn.tell("There is nothing to summarise yet: the last turns always stay as they are.")

    await turn.do(compact)


async def _approve(turn: "Turn", argument: str) -> None:
    """Allow what waits for you. Add "task" or "always" to allow the like too, and its id if several wait."""
    given, answer = answer_in(argument)
    await turn.answer(_which(turn, given), answer)


def answer_in(argument: str) -> tuple[str, Answer]:
    """The id, which may be empty, and the kind of yes."""
    words = argument.lower().replace("this task", "task").split()
    answer = next((Answer(each) for each in words if each in _YESES), Answer.ONCE)
    return " ".join(each for each in words if each not in _YESES), answer


async def _deny(turn: "Turn", argument: str) -> None:
    """Refuse what waits for you."""
    await turn.answer(_which(turn, argument.lower()), Answer.NO)


def _which(turn: "Turn", given: str) -> str:
    waiting = [each.id for each in turn.session.approvals()]
    if not waiting:
        raise UsageError("Nothing waits for an approval.")
    if not given and len(waiting) > 1:
        raise UsageError(f"Several things wait. Add one of these ids: {', '.join(waiting)}.")
    return given or waiting[0]


async def _rule(turn: "Turn", argument: str) -> None:
    """Pin a rule, such as: /rule ask before deleting files"""
    rules = turn.app.store.rules(turn.session.journal.agent)
    turn.tell(f"New rule {rules.add(turn.agent.secrets.mask(argument))}")


async def _rules(turn: "Turn", argument: str) -> None:
    """List the rules, and which are enforced. /rules rm NUMBER removes one."""
    rules = turn.app.store.rules(turn.session.journal.agent)
    budget = room.instruction_tokens(turn.agent.usable_window())
    kept, _ = instructions.within(instructions.in_force(turn.session.journal.events), budget)
    said = {f"s{number}": each.text for number, each in enumerate(kept, 1)}
    match argument.lower().split():
        case [] | ["list"]:
            lines = [f"{name}. {text}" for name, text in said.items()]
            heading = "From this conversation, kept word for word when it is summarised (advisory):"
            turn.tell("\n".join([rules_text(rules.all()), *([heading, *lines] if lines else [])]))
        case ["rm" | "remove" | "delete" | "drop", name] if name in said:
            turn.loop.append(InstructionDropped(text=said[name]))
            turn.tell(f"Dropped: {said[name]}")
        case ["rm" | "remove" | "delete" | "drop", number]:
            turn.tell(f"Removed rule {rules.remove(number)}")
        case _:
            raise UsageError("Say /rules to list them, /rules rm NUMBER to remove one, or /rule TEXT to add one.")


def rules_text(rules: Sequence[Rule]) -> str:
    return "\n".join(map(str, rules)) or "There are no rules yet."


async def _undo(turn: "Turn", argument: str) -> None:
    """Put back the files that this chat's latest turn changed. Add a number from `yabby changes` for another."""
    if not (given := re.fullmatch(r"(?:#?(\d{1,18})(\s+all)?)?", argument, re.I)):
        raise UsageError("Say /undo, or /undo with a number from `yabby changes`.")
    await undoing.take_back(turn, int(given[1]) if given[1] else None, in_any_chat=False, overwrite=bool(given[2]))


async def _model(turn: "Turn", argument: str) -> None:
    """Show the model, or choose one for this conversation: /model provider/name, or /model default."""
    if argument:
        chosen = None if argument.lower() == "default" else turn.session.app.resolve_model(argument)
        turn.loop.append(ModelChosen(model=chosen))
    first, *fallbacks = turn.session.agent().models
    turn.tell(f"The model is {first}" + (f", with {', '.join(fallbacks)} to fall back on." if fallbacks else "."))


async def _status(turn: "Turn", argument: str) -> None:
    """Show the session, its size and what it has cost."""
    session, model = turn.session, turn.agent.models[0]
    size, window = sum(turn.loop.preview()[0].sizes().values()), turn.agent.model.context_window
    states = {"halted": turn.app.is_halted, "working": session.is_running, "waiting": session.standing.later}
    lines = [
        f"Agent {session.journal.agent}, session {session.journal.key}, model {model}",
        f"Context: about {size:,} of {window:,} tokens",
        f"Used so far: {usage_line(session.standing.usage)}",
        f"Workspace: {turn.agent.workspace.root}",
        f"State: {next((name for name, holds in states.items() if holds), 'idle')}",
        f"Sandbox: {detect(session.app.config.settings.sandbox)}",
        f"Background commands: {len(session.background.running())}",
        f"Open approvals: {', '.join(each.id for each in session.approvals()) or 'none'}",
    ]
    lines += filter(None, [turn.app.crew.progress(session)])
    for each in [x.event for x in session.standing.later.values() if x.event.until]:
        when = times.shown(each.until or turn.app.clock.now(), turn.app.clock.now(), turn.agent.timezone)
        lines.append(f"Wakes at {when}: {one_line(each.what, 100) or each.reason}")
    turn.tell("\n".join(lines))


def usage_line(usage: Usage) -> str:
    cost = "" if usage.cost is None else f", ${usage.cost:.4f}"
    return f"{usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached), {usage.output_tokens:,} out{cost}"


async def _jobs(turn: "Turn", argument: str) -> None:
    """List the scheduled jobs. /jobs pause ID, resume ID and rm ID change one."""
    book, states = turn.app.jobs, dict[str, State](pause="paused", resume="active", rm="removed", remove="removed")
    journal = turn.session.journal
    own = [each for each in book.own(everything=bool(argument)) if each.job.agent == journal.agent]
    own += reminders.waiting_in(journal)
    match argument.split(maxsplit=1):
        case []:
            turn.tell("\n".join(map(book.line, own)) or "There are no jobs.")
        case [verb, name] if verb.lower() in states:
            reminders.make_jobs(turn.app.store, journal, turn.app.clock.now(), [key := book.find(name, own).job.id])
            turn.tell(f"Job {book.line(book.switch(key, states[verb.lower()]))}")
        case _:
            raise UsageError("Say /jobs to list them, or /jobs pause, resume or rm with a job's id.")


def skill_menu(app: "App", agent: str) -> dict[str, str]:
    """The skills that `/name` runs, with their descriptions."""
    if agent not in app.config.agents:
        return {}
    shelf = SkillShelf(app, agent, wiring.build_keeper(app, agent, "").workspace)
    found = {same_name(x.name): x.skill.file.description for x in shelf.all() if not refusal(x)}
    return {x: one_line(app.config.secrets.mask(y), 100) for x, y in sorted(found.items()) if x not in COMMANDS}


def _shelf(turn: "Turn") -> SkillShelf | None:
    return kit.skills if isinstance(kit := turn.agent.toolbox.kit, SessionKit) else None


async def _skills(turn: "Turn", argument: str) -> None:
    """List the skills. /NAME runs one, and what follows the name is its input."""
    every = shelf.all() if (shelf := _shelf(turn)) else []
    found = [each for each in every if argument.casefold() in f"{each.name} {each.skill.file.description}".casefold()]
    lines = [f"/{same_name(x.name)}  {x.problem or one_line(x.skill.file.description, 100)}" for x in found]
    more = f"{len(lines) - MOST_SKILLS_LISTED} more. Add a word to look for, or run `yabby skills list`."
    turn.tell(
        "\n".join([*lines[:MOST_SKILLS_LISTED], *[more] * (len(lines) > MOST_SKILLS_LISTED)]) or "There are no skills."
    )


async def _help(turn: "Turn", argument: str) -> None:
    """List these commands."""
    if turn.agent.public:
        turn.tell("/stop ends the reply, and /new starts a fresh conversation.")
    else:
        turn.tell("\n".join(f"/{name:<8} {command.__doc__}" for name, command in COMMANDS.items()))


COMMANDS: dict[str, Callable[["Turn", str], Awaitable[None]]] = {
    "stop": _stop,
    "resume": _resume,
    "new": _new,
    "compact": _compact,
    "approve": _approve,
    "deny": _deny,
    "rule": _rule,
    "rules": _rules,
    "undo": _undo,
    "model": _model,
    "jobs": _jobs,
    "skills": _skills,
    "status": _status,
    "help": _help,
}
