"""`yabby skills install`, `update` and `approve`: show the owner a skill, and take a yes to exactly that content."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from yabby.config.home import MAIN
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.features.shell.arguments import sites_named
from yabby.features.skills.catalog import SkillCatalog
from yabby.features.skills.install.hub import Hub
from yabby.features.skills.install.installer import SkillInstaller
from yabby.features.skills.install.review import SkillReview, shown_name
from yabby.features.skills.install.sources import SkillFetcher, typed_origin
from yabby.features.skills.lookup import SkillLookup, find_skill
from yabby.ui.terminal.command import AgentId, Json, OptionGroup, argument, command, option
from yabby.ui.terminal.command_services import CommandServices
from yabby.ui.terminal.output import out, print_json, warn
from yabby.ui.terminal.prompts import confirm

_EXIT_STATUSES = {"installed": 0, "approved": 0, "unchanged": 0, "refused": 1, "failed": 1, "needs_approval": 3}

Result = dict[str, Any]
"""The JSON fields of one skill's outcome."""


@dataclass(frozen=True)
class ReviewOptions:
    yes: Annotated[bool, option("--yes -y", help="Do not ask, unless something is suspicious.")] = False
    code: Annotated[str, option("--approve", "CODE", "Approve the content that showed this code.")] = ""
    as_json: Json = False


Review = Annotated[ReviewOptions, OptionGroup(ReviewOptions)]


@dataclass
class SkillReviewer(CommandServices):
    skills: SkillLookup
    installer: SkillInstaller

    async def install(self, source: str, wanted: str, folder: Path | None, options: ReviewOptions) -> Result:
        """Fetch a skill, and install it if the owner agrees. `folder` is that of the skill which it updates."""
        fetcher = SkillFetcher(Hub(self.skills.config.current.settings.skills.hub))
        bundle, catalog = await fetcher.fetch(typed_origin(source), wanted), self.skills.catalog(MAIN)
        review = await self.installer.review_install(bundle, catalog, folder)
        name = shown_name(review.skill.name)
        if review.is_approved:
            return _report(review, "unchanged", Notice("{name} is up to date.", name=name), options)
        is_new = review.changes is None
        question = Notice("Install {name}?", name=name) if is_new else Notice("Update {name}?", name=name)
        if refusal := self.ask(review, catalog, question, options):
            return refusal
        aside = await self.installer.install(review)
        kept = Notice("Your changed copy is kept in {aside}", aside=aside) if aside else ""
        installed = Notice("Installed {name} in {folder}.", name=name, folder=review.skill.folder)
        return _report(review, "installed", Notice.sentences(installed, kept), options)

    def ask(self, review: SkillReview, catalog: SkillCatalog, question: str, options: ReviewOptions) -> Result | None:
        """Show the skill. Returns None if the owner agrees, and otherwise the outcome."""
        warn(review.text(catalog, on_a_card=False))
        code = options.code.strip().lower()
        if code == review.code or (options.yes and not code and not review.warnings):
            return None
        if code:
            warn(Notice("That code is of other content. Look at the above again."))
        if code or options.yes:  # the caller may be a script, so no answer is read
            warn(Notice.sentences(question, "(y/n)"))
        elif (answer := confirm(question)) is not None:
            return None if answer else _report(review, "refused", Notice("Nothing was changed."), options)
        advice = Notice("To approve exactly this, run the command again with --approve {code}", code=review.code)
        return _report(review, "needs_approval", Notice("Nothing was changed. {advice}", advice=advice), options)


@command("skills install")
async def install(
    reviewer: SkillReviewer,
    options: Review,
    source: Annotated[str, argument("SOURCE", "A folder, a zip, a git URL, or @owner/name.")],
    wanted: Annotated[str, option("--name", "NAME", "Which, if it has several.")] = "",
) -> int:
    """Show what a skill needs and anything suspicious in it, and install it if you approve. Nothing is run."""
    return _exit_status(await reviewer.install(source, wanted, None, options), options)


@command("skills update")
async def update(
    reviewer: SkillReviewer,
    options: Review,
    names: Annotated[list[str] | None, argument("[NAME]...", "By default all.")] = None,
    agent: AgentId = "main",
) -> int:
    """Get installed skills again from where they came, and show what has changed."""
    catalog, results = reviewer.skills.catalog(agent), []
    named = [catalog.installed_as(name) or find_skill(catalog, name) for name in names or ()]
    for each in named or catalog.installed():
        if not (each.record and each.record.source):
            raise UsageError(
                Notice("{name} was not installed by yabby, so it has nowhere to be updated from.", name=each.name)
            )
        try:
            results.append(await reviewer.install(each.record.source, each.record.within, each.skill.folder, options))
        except YabbyError as error:  # the other skills may still be fetched
            warn(Notice("{name}: {why}", name=each.name, why=error))
            results.append({"name": each.name, "status": "failed", "error": str(error)})
    if options.as_json:
        print_json(results)
    elif not results:
        warn(Notice("No skill has been installed."))
    return max((_EXIT_STATUSES[each["status"]] for each in results), default=0)


@command("skills approve")
async def approve(
    reviewer: SkillReviewer,
    options: Review,
    name: Annotated[str, argument("NAME", "From `yabby skills list`.")],
    hosts: Annotated[list[str] | None, option("--host", "HOST", "Add one to its profile.")] = None,
    agent: AgentId = "main",
) -> int:
    """Approve a skill as it is now, with its profile."""
    status = find_skill(catalog := reviewer.skills.catalog(agent), name)
    review = await reviewer.installer.review_approval(status, catalog, _sites(hosts or []))
    if refusal := reviewer.ask(review, catalog, Notice("Approve {name}?", name=shown_name(status.name)), options):
        return _exit_status(refusal, options)
    reviewer.installer.approve(review, status.record)
    return _exit_status(_report(review, "approved", Notice("Approved {name}.", name=status.name), options), options)


def _report(review: SkillReview, status: str, text: str, options: ReviewOptions) -> Result:
    (warn if options.as_json else out)(text)
    fields = {"name": review.skill.name, "status": status, "path": str(review.skill.path), "code": review.code}
    return {**fields, "profile": review.profile.lines(), "suspicious": review.warnings}


def _exit_status(result: Result, options: ReviewOptions) -> int:
    """Return the exit status of a command about one skill, after printing any JSON."""
    if options.as_json:
        print_json(result)
    return _EXIT_STATUSES[result["status"]]


def _sites(hosts: list[str]) -> list[str]:
    try:
        return list(dict.fromkeys(sites_named(each, wildcard=True) for each in hosts))
    except ValueError as error:
        raise UsageError(Notice("--host {why}.", why=error)) from None
