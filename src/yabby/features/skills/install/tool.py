"""The `skills` tool: does from a chat what the `yabby skills` commands do, with the review on a card."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.services import Services
from yabby.core.skill_file import normalize_name
from yabby.core.text import one_line
from yabby.core.tool import ONE_OR_MANY, Conversation, Output, SetupTool, ToolError, with_synonyms
from yabby.core.values import WEB, Action, Effect, Label
from yabby.features.files.paths import no_null
from yabby.features.shell.arguments import sites_named
from yabby.features.skills.catalog import BUILT_IN, SkillStatus
from yabby.features.skills.install.findings import visible
from yabby.features.skills.install.guarded import GuardedFetcher
from yabby.features.skills.install.hub import Hub
from yabby.features.skills.install.installer import SkillInstaller, why_not_removable
from yabby.features.skills.install.pending import PendingReviews, WantedSkill
from yabby.features.skills.install.review import SkillReview, shown_name
from yabby.features.skills.install.sources import SkillOrigin, remote_origin
from yabby.features.skills.session_skills import SessionSkills
from yabby.workspace.file_view import FileView

MAX_FOUND, MAX_LISTED = 10, 100

_OTHER_NAMES = {"add": "install", "delete": "remove", "uninstall": "remove", "upgrade": "update"}
_NEEDED = {"search": "query", "install": "source", "remove": "name", "approve": "name"}
_Host = Annotated[str, AfterValidator(lambda name: sites_named(name, wildcard=True))]


class ManageSkills(SetupTool):
    """List skills, search the ClawHub registry, or install, update, remove or approve a skill. The owner gets a card
    with its review, so do not ask first. update with no name says which have updates. approve is for a skill that was
    changed by hand, or needs more hosts."""

    name: ClassVar[str] = "skills"

    do: Annotated[Literal["list", "search", "install", "update", "remove", "approve"], with_synonyms(_OTHER_NAMES)] = (
        Field(alias="action")
    )
    query: str = Field(default="", max_length=200, description="For search")
    source: Annotated[str, AfterValidator(no_null)] = Field(
        default="",
        max_length=2000,
        description="For install: @owner/name, a git or zip link exactly as you got it, or a folder's or zip's path",
    )
    skill: str = Field(default="", alias="name", max_length=200, description="The skill, also in a source with several")
    hosts: Annotated[list[_Host], ONE_OR_MANY] = Field(default=[], max_length=20, description="For approve to add")

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        given = {"query": self.query, "source": self.source or self.skill, "name": self.skill}
        if (needed := _NEEDED.get(self.do)) and not given[needed].strip():
            raise ValueError(f"{self.do} needs {needed}")
        if self.hosts and self.do != "approve":
            raise ValueError("only approve takes hosts")
        return self

    async def action(
        self,
        skills: SessionSkills,
        pending: PendingReviews,
        installer: SkillInstaller,
        conversation: Conversation,
        services: Services,
    ) -> Action:
        if self.do == "search":
            return Action(effect=Effect.LOOK, account=WEB, verb="search", target=self.query)
        if self.do == "list" or (self.do == "update" and not self.skill):
            return Action(effect=Effect.LOOK, verb="list the skills")
        skills.all(fresh=True)
        if self.do == "remove":
            return self._removal(self._find(skills), skills)
        with _as_tool_errors():
            if self.do == "approve":
                found: SkillReview | Action = await self._review_as_it_is(skills, installer)
            else:
                fetcher = services.call(GuardedFetcher)
                found = await pending.review(self._wanted(skills, fetcher), fetcher, conversation.approved)
        if isinstance(found, Action):
            return found
        if found.is_approved:
            return Action(effect=Effect.LOOK, verb="look at", target=found.skill.name)
        verb = "approve" if self.do == "approve" else "install"
        return Action(
            effect=Effect.SETUP,
            verb=verb if found.changes is None else "update",
            target=self.source or self.skill,  # the model reads this after a no, so it holds none of the skill's text
            details=found.text(skills, on_a_card=True),
            caution=Notice("the agent follows an approved skill as if you had written it"),
            carries=(pending.mark(found, conversation.approved),),
        )

    async def run(
        self,
        action: Action,
        skills: SessionSkills,
        pending: PendingReviews,
        installer: SkillInstaller,
        view: FileView,
        services: Services,
    ) -> Output:
        fetcher = services.call(GuardedFetcher)
        with _as_tool_errors():
            if self.do == "list":
                return _listing(skills)
            if self.do == "search":
                return await self._search(fetcher.hub, view)
            if self.do == "remove":
                return self._remove(skills, installer)
            if self.do == "update" and not self.skill:
                return await _updates(skills, fetcher)
            if action.carries:
                return await self._carry_out(pending.take(action), skills, installer)
            if action.verb == "look at":
                state = _state(action.target, skills)
                return Output(f"Nothing to do: it is up to date and approved. {state}", Label.OWNER)
            await pending.fetch_for_review(self._wanted(skills, fetcher), fetcher)
        return Output("Fetched, and not installed yet. Make the same call again to show its review.", Label.OWNER)

    def _find(self, skills: SessionSkills) -> SkillStatus:
        if not (found := skills.named(self.skill.lstrip("/")) or skills.named(self.skill.rpartition("/")[2])):
            raise ToolError(f"There is no skill {self.skill!r}. list shows them.", Label.OWNER)
        return found

    def _wanted(self, skills: SessionSkills, fetcher: GuardedFetcher) -> WantedSkill:
        if self.do == "install":
            return WantedSkill(fetcher.origin(self.source or self.skill), self.skill if self.source else "")
        if not (wanted := _update_of(skills.installed_as(self.skill) or self._find(skills))):
            raise ToolError(f"{self.skill} was not installed by yabby, so there is no source to update.", Label.OWNER)
        return wanted

    async def _review_as_it_is(self, skills: SessionSkills, installer: SkillInstaller) -> SkillReview:
        status = self._find(skills)
        review = await installer.review_approval(status, skills, self.hosts)
        if not skills.is_approved(status) and skills.is_own(status.skill):
            raise ToolError("Its change has a card of its own, which the owner must answer: /approvals", Label.OWNER)
        if skills.is_approved(status) and review.profile.is_empty:
            raise ToolError(f"It needs no approval. {_state(status.name, skills)}", Label.OWNER)
        return review

    def _removal(self, status: SkillStatus, skills: SessionSkills) -> Action:
        if cause := why_not_removable(status):
            advice = f"To turn it off, set skills.entries.{normalize_name(status.name)}.enabled to false with settings."
            raise ToolError(f"Not removed: {cause}. {advice}", _label_of([status], skills))
        folder = shown_name(str(status.skill.path.parent))
        lines = [Notice("The skill {name}", name=shown_name(status.name))]
        lines += [Notice("{folder} will be moved to skills-removed/.", folder=folder)]
        lines += [Notice("{hides} now counts in its place.", hides=shown_name(str(x))) for x in status.hides[:1]]
        return Action(effect=Effect.SETUP, verb="remove", target=self.skill, details=Notice.lines(lines))

    def _remove(self, skills: SessionSkills, installer: SkillInstaller) -> Output:
        kept_in = installer.remove(status := self._find(skills))
        skills.all(fresh=True)
        notice = Notice("Removed the skill {name}.", name=shown_name(status.name))
        return Output(f"Removed. It is kept in {kept_in.parent}", Label.OWNER, notice=notice)

    async def _search(self, hub: Hub, view: FileView) -> Output:
        if view.mask(view.workspace.root, self.query) != self.query:
            raise ToolError("Not run: the query holds a secret.", Label.OWNER)
        found = (await hub.search(self.query, MAX_FOUND))[:MAX_FOUND]
        if not found:
            return Output("Nothing was found. Try other words, in English.", Label.OWNER)
        lines = [visible(one_line(f"{x.reference} {x.version or ''}: {x.summary or ''}", 400)) for x in found]
        return Output("\n".join([*lines, "Anyone can publish there. To install one, give its @owner/name as source."]))

    async def _carry_out(self, review: SkillReview, skills: SessionSkills, installer: SkillInstaller) -> Output:
        name = shown_name(review.skill.name)
        if self.do == "approve":
            installer.approve(review, self._find(skills).record)
            notice = Notice("Approved {name}.", name=name)
        else:
            aside = await installer.install(review)
            kept = Notice("Your changed copy is kept in {aside}", aside=aside) if aside else ""
            notice = Notice.sentences(Notice("Installed the skill {name}.", name=name), kept)
        return Output(f"{notice} {_state(review.skill.name, skills)}", Label.OWNER, notice=notice)


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """Hand a failure to the model as untrusted text, since it may quote a server or a skill."""
    try:
        yield
    except YabbyError as error:
        raise ToolError(visible(str(error))) from None


def _update_of(status: SkillStatus) -> WantedSkill | None:
    if not (status.record and (source := status.record.source)):
        return None
    origin = SkillOrigin("path", source) if source.startswith("/") else remote_origin(source)
    return WantedSkill(origin, status.record.within, status.skill.folder)


async def _updates(skills: SessionSkills, fetcher: GuardedFetcher) -> Output:
    """Say which installed skills have changed at their sources."""
    lines, label = [], Label.OWNER
    for status in skills.installed():
        assert status.record
        wanted, name = _update_of(status), status.skill.folder.name
        assert wanted
        try:
            if fetcher.obstacle(wanted.origin, is_recorded=True):
                lines.append(f"{name}: not checked, because of a rule of the owner's")
            elif (await fetcher.fetch(wanted.origin, wanted.within)).hash == status.record.hash:
                lines.append(f"{name}: up to date")
            else:
                lines.append(f"{name}: has an update. Call update with its name")
        except (YabbyError, ToolError) as error:  # the other skills may still be fetched
            lines.append(f"{name}: not checked. {visible(str(error))}")
            label = Label.UNTRUSTED
    return Output("\n".join(lines) or "No skill has been installed.", label)


def _listing(skills: SessionSkills) -> Output:
    every = skills.all(fresh=True)
    listed, lines = every[:MAX_LISTED], []
    for each in listed:
        origin = (
            f"{each.record.source} {shown_name(each.record.version)}" if each.record and each.record.version else ""
        )
        about = f"Not usable. {each.problem}" if each.problem else one_line(each.summary, 100)
        lines.append(visible(f"{each.name} ({origin or each.place}): {about}"))
    more = [f"{len(every) - MAX_LISTED} more. find_tools searches them."] if len(every) > MAX_LISTED else []
    return Output("\n".join([*lines, *more]), _label_of(listed, skills))


def _label_of(listed: list[SkillStatus], skills: SessionSkills) -> Label:
    """The names and needs of a skill are a stranger's text until the owner has approved it."""
    is_foreign = any(each.place != BUILT_IN and each.problem and not skills.is_approved(each) for each in listed)
    return Label.UNTRUSTED if is_foreign else Label.OWNER


def _state(name: str, skills: SessionSkills) -> str:
    """Tell the model how to use the skill, or how to get what it still lacks."""
    if not (status := skills.named(name, fresh=True)):
        return ""
    if not status.problem:
        return f"It is ready. Read {skills.shown_path(status)} to use it."
    skill, entry = status.skill, f"skills.entries.{normalize_name(status.name)}"
    if skills.switched_off(skill):
        return f"{status.problem} The settings tool changes that, as with {entry}.enabled."
    if not skills.is_approved(status):
        return "A skill of that name waits for the owner's approval, so it cannot be used."
    advice = []
    if unset := skills.unset_variables(skill):
        advice.append(f"Set {' and '.join(unset)} with the secrets tool, which asks the owner. Do not ask for a key.")
    if skill.file.needs.programs or skill.file.needs.any_program:
        advice.append("A program must be installed on this computer, on the owner's PATH.")
    lacking = skills.lacking(skill, with_commands=False) or status.problem
    return " ".join([f"It cannot be used yet. {lacking}", *advice])
