"""`/name`: a message of the owner's, or a job's, that runs a skill."""

import json

from yabby.app.skills import Shelved
from yabby.app.skills_in_use import SkillsInUse
from yabby.core.events import NoteAdded, NoticeGiven
from yabby.core.kit import RUNS_A_SKILL, Invocation, invoked
from yabby.core.messages import Said
from yabby.core.text import cut_middle
from yabby.core.values import Call, Label

LONGEST_BODY = 8_000
"""Tokens."""


def invocation(shelf: SkillsInUse, said: Said) -> Invocation | None:
    is_job = bool(said.task and said.task.role == "job")
    if not (is_job or (said.label is Label.OWNER and not said.task)) or not (named := invoked(said.text)):
        return None
    if not (each := shelf.named(named[0])):
        return None
    if problem := refusal(each, by_owner=said.label is Label.OWNER, is_job=is_job):
        note = NoteAdded(text="The next message names a skill that cannot be used. Say so.", label=Label.OWNER)
        return Invocation((note,), (NoticeGiven(text=problem),))
    head, left_out, _ = cut_middle(shelf.instructions(each, with_head=False), LONGEST_BODY)
    rest = f"\n[The rest is left out. Read it in {shelf.shown_path(each)}.]" * bool(left_out)
    text = f"From {shelf.shown_path(each)}. {RUNS_A_SKILL}\n{head}{rest}\n"
    arguments = json.dumps({"command": named[1]} if named[1] else {}, ensure_ascii=False)
    call = Call(name=each.skill.file.tool, arguments=arguments) if each.skill.file.tool else None
    return Invocation((NoteAdded(text=text, label=Label.OWNER),), call=call)


def refusal(each: Shelved, by_owner: bool = True, is_job: bool = False) -> str:
    """Why `/name` cannot run it, if so."""
    file, problem = each.skill.file, each.problem
    if not problem and not (file.for_owner or is_job):
        problem = "Its author has left it to the agent to choose."
    if not problem and not (file.for_model or by_owner):
        problem = "Only you may start it, and this job is not in your words alone."
    return problem and f"The skill {each.name} cannot be used. {problem}"
