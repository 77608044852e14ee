"""`SkillProposals`: after a long task or a correction, has the model draft a skill, and offers it to the owner.

The drafting call sees the task's calls, and so untrusted text. So its answer goes into one card and nowhere else.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from yabby.config.source import ConfigSource
from yabby.core import skill_file
from yabby.core.cards import OFFER_EXPIRES_AFTER
from yabby.core.changes import SKILL_OFFER, Change, Node, digest
from yabby.core.events import ModelConsulted
from yabby.core.language.keys.forms import keys_in
from yabby.core.language.times import span_of_days
from yabby.core.notices import Notice
from yabby.core.policy.untrusted_sources import with_untrusted_sources
from yabby.core.protocols import ModelError
from yabby.core.skill_file import SkillFile, normalize_name
from yabby.core.values import Label
from yabby.features.learning.draft import MAX_CHARACTERS, SkillDraft, are_alike
from yabby.features.learning.material import changeable, drafting_material
from yabby.features.learning.offers import LearningOffers, is_forbidden
from yabby.features.learning.own_skills import OwnSkills
from yabby.features.learning.records import LearningRecords, key_of
from yabby.features.memory.day_tasks import DayTask
from yabby.features.memory.follow_up import ReflectedDay, ReflectionFollowUp
from yabby.features.memory.reflection import Remark
from yabby.features.skills.catalog import SkillStatus
from yabby.runtime.agent import Agent
from yabby.runtime.side_calls import SideCalls
from yabby.store.store import Store

MANY_STEPS = 10
MAX_OPEN = 3
TASKS_AROUND = 2
"""How many tasks before a correction, and after it, the draft is shown too."""
REMEMBERED_FOR = timedelta(days=90)

_PURPOSE = "skill_draft"


@dataclass
class SkillProposals(ReflectionFollowUp):
    _config: ConfigSource
    _store: Store
    _records: LearningRecords
    _own: OwnSkills
    _offers: LearningOffers

    async def after_day(self, agent: Agent, side_calls: SideCalls, reflected: ReflectedDay) -> list[Remark]:
        name = agent.tracker.agent
        if not (self._may_propose(agent, reflected.day) and (task := self._task_to_learn_from(name, reflected))):
            return []
        tasks = _with_those_around(task, reflected.tasks) if task in reflected.corrected else [task]
        every, own = await agent.tracker.run(lambda: (self._own.every(agent.tracker), self._own.by_path(agent.tracker)))
        shown, unwanted = changeable(own, tasks, agent.usable_window() // 8), self._unwanted(agent, every)
        names = [each.name for _, each in unwanted if not _file_named(each.name, every)]
        approved = await agent.tracker.run(lambda: self._own.approved(agent.tracker))
        material = drafting_material(tasks, list(shown.values()), approved, names, agent.usable_window())
        self._records.add(name, "drafted", _key(task))
        try:
            reply = await side_calls.ask(_PURPOSE, material)
        except ModelError:
            return [Remark(Notice("No skill could be drafted, since the model gave no answer."), is_routine=True)]
        draft = SkillDraft.parse(reply, lambda text: _masked(agent, text))
        if not draft or self._is_repeat(draft, unwanted, _file_named(draft.name, every)):
            return []
        if not (written := await agent.tracker.run(lambda: self._change_for(agent, draft, shown))):
            return []
        self._records.add(name, "proposed", str(reflected.day))  # first, so that no crash leads to a second one
        reason = _reason(draft, task, tasks, is_correction=task in reflected.corrected)
        card = await self._offers.make(agent.tracker, SKILL_OFFER, [written[0]], reason, written[1])
        return [Remark(Notice("Proposed a skill, which waits for your answer."), is_routine=True, card=card)]

    def _may_propose(self, agent: Agent, day: date) -> bool:
        """Whether there may be a proposal: one for each day that is reflected on, and one on each day of the clock."""
        name = agent.tracker.agent
        proposed = self._records.days(name, "proposed", REMEMBERED_FOR)
        has_had_one = str(day) in proposed or self._config.today() in proposed.values()
        has_room = len(self._offers.open(name, SKILL_OFFER)) < MAX_OPEN
        return self._config.current.agents[name].learning and has_room and not (has_had_one or agent.paused_until())

    def _task_to_learn_from(self, agent: str, reflected: ReflectedDay) -> DayTask | None:
        """Return the best task that has had no draft: a correction if there is one, and else the longest."""
        drafted = self._records.days(agent, "drafted", REMEMBERED_FOR)
        zone = self._config.current.timezone
        tasks = [x for x in reflected.tasks if x.entries[-1].at.astimezone(zone).date() == reflected.day]
        tasks = [x for x in tasks if x in reflected.corrected or x.steps >= MANY_STEPS]
        tasks = [x for x in tasks if _key(x) not in drafted and not _has_saved_a_skill(x)]
        return max(tasks, key=lambda each: (each in reflected.corrected, each.steps), default=None)

    def _unwanted(self, agent: Agent, every: Sequence[SkillStatus]) -> list[tuple[date, SkillDraft]]:
        """Return the recent proposals that no skill has taken up: refused, unanswered or undone.

        Their text is read from the journal, so that forgetting covers it. A day's proposal is its last draft.
        """
        found, transcripts = [], self._store.transcripts(agent.tracker.agent)
        for day in self._records.days(agent.tracker.agent, "proposed", REMEMBERED_FOR).values():
            entries = transcripts.during(*span_of_days(day, day, agent.timezone), (ModelConsulted.kind,))
            events = [each.event for each in sorted(entries, key=lambda each: each.at)]
            answers = [x.answer for x in events if isinstance(x, ModelConsulted) and x.purpose == _PURPOSE]
            if answers and (draft := SkillDraft.parse(answers[-1], lambda text: _masked(agent, text))):
                file = _file_named(draft.name, every)
                found += [(day, draft)] if not file or _differs(draft, file) else []
        return found

    def _is_repeat(self, draft: SkillDraft, unwanted: list[tuple[date, SkillDraft]], old: SkillFile | None) -> bool:
        """Whether the like was proposed before. Another change to a skill may follow once the last card is over."""
        body, recently = old.body if old else "", self._config.today() - OFFER_EXPIRES_AFTER
        return any(
            (each.name == draft.name and (not old or day >= recently))
            or are_alike(draft.added_to(body), each.added_to(body))
            for day, each in unwanted
        )

    def _change_for(
        self, agent: Agent, draft: SkillDraft, shown: dict[str, SkillStatus]
    ) -> tuple[Change, bytes] | None:
        """Return the change to one SKILL.md and its new content, or None if the draft may not be offered."""
        tracker = agent.tracker
        tracker.catch_up(quietly=True)
        known = next((path for path, each in shown.items() if normalize_name(each.name) == draft.name), None)
        if not (path := known or self._own.path_for_new(tracker, draft.name)) or is_forbidden(agent, path):
            return None
        old, before = shown[known].skill if known else None, tracker.history.node(tracker.root, path)
        if (before and before.content) != (old and old.digest):  # it has changed while the model wrote
            return None
        text = draft.file(old.file.text if old else "")
        new, was = skill_file.read(data := text.encode(), draft.name), old.file if old else SkillFile(draft.name)
        # Only the texts may differ. Keys, hosts and the tool that its command calls stay as they were.
        claims_more = replace(new, name=was.name, description=was.description, body=was.body, text=was.text) != was
        if claims_more or len(text) > MAX_CHARACTERS or (new.description, new.body) == (was.description, was.body):
            return None
        return Change(tracker.root, path, before, Node("file", before.mode if before else 0o644, digest(data))), data


def _masked(agent: Agent, text: str) -> str:
    """Mask the known secrets, and anything else that has the form of a key, such as a token that a command used."""
    text = agent.project_secrets.secrets.mask(agent.secrets.mask(text))
    for each in keys_in(text):
        text = text.replace(each.value, f"<{each.kind}>")
    return text


def _key(task: DayTask) -> str:
    return key_of(f"{task.session} {task.entries[0].seq}")


def _file_named(name: str, skills: Sequence[SkillStatus]) -> SkillFile | None:
    return next((each.skill.file for each in skills if normalize_name(each.name) == name), None)


def _differs(draft: SkillDraft, file: SkillFile) -> bool:
    return (draft.description, draft.body) != (file.description, file.body)


def _has_saved_a_skill(task: DayTask) -> bool:
    return any(each.tool == "save_skill" and each.result and not each.failure for each in task.calls)


def _with_those_around(task: DayTask, tasks: Sequence[DayTask]) -> list[DayTask]:
    conversation = [each for each in tasks if each.session == task.session]
    at = conversation.index(task)
    return conversation[max(0, at - TASKS_AROUND) : at + TASKS_AROUND + 1]


def _reason(draft: SkillDraft, task: DayTask, shown: Sequence[DayTask], is_correction: bool) -> Notice:
    reason = Notice("a task took {n} steps", n=task.steps)
    if is_correction:
        reason = Notice("you corrected the agent")
    events = [event for each in shown for event in each.events]
    if any(each.label is Label.UNTRUSTED for each in events):
        reason = with_untrusted_sources(reason, events)
    if draft.had_hidden_characters:
        reason = Notice("{why}. The draft had hidden characters, which were taken out", why=reason)
    return reason
