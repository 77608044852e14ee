"""`yabby skills install`, `update` and `approve`: show the owner a skill, and take a yes to exactly that content."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from yabby.config.home import MAIN
from yabby.config.toml_file import save_table
from yabby.core.changes import abbreviated_list, diff
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.skill_file import normalize_name
from yabby.features.shell.arguments import sites_named
from yabby.features.skills.install.bundle import Bundle
from yabby.features.skills.install.findings import visible
from yabby.features.skills.install.hub import Hub
from yabby.features.skills.install.installer import SkillInstaller, SkillReview
from yabby.features.skills.install.sources import fetch, of_folder
from yabby.features.skills.lookup import SkillLookup, find_skill
from yabby.ui.terminal.command import AgentId, Json, OptionGroup, argument, command, option
from yabby.ui.terminal.command_services import CommandServices
from yabby.ui.terminal.output import out, print_json, translated, warn
from yabby.ui.terminal.prompts import confirm

_EXIT_STATUSES = {"installed": 0, "approved": 0, "unchanged": 0, "refused": 1, "failed": 1, "needs_approval": 3}
_LONGEST_DIFF = 20_000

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

    def install(self, source: str, wanted: str, folder: Path | None, options: ReviewOptions) -> Result:
        """Fetch a skill, and install it if the owner agrees. `folder` is that of the skill which it updates."""
        bundle = fetch(source, wanted, Hub(self.skills.config.current.settings.skills.hub))
        review = self.installer.review(bundle, folder)
        folder, name = review.skill.folder, review.skill.name
        record, old = self.installer.record_of(folder), None
        if os.path.lexists(folder):
            if not (record and record.source):
                raise UsageError(Notice("{folder} is there already, and is your own. Remove it first.", folder=folder))
            with suppress(UsageError):
                old = of_folder(folder)
            if old and (old.hash, bundle.hash, review.profile.pin) == (record.hash, record.hash, record.pin):
                return _report(review, "unchanged", Notice("{name} is up to date.", name=name), options)
            if record.source != bundle.source:
                review.warnings.insert(
                    0, Notice("It takes the place of the {name} from {source}.", name=name, source=record.source)
                )
        elif other := self.skills.catalog(MAIN).named(name):
            review.warnings.append(
                Notice("You have a skill of that name in {folder}. Only one can count.", folder=other.skill.folder)
            )
        question = Notice("Update {name}?", name=name) if old else Notice("Install {name}?", name=name)
        if refusal := self.ask(review, question, _changes(old, bundle) if old else [], options):
            return refusal
        is_untouched = old and record and old.hash == record.hash
        aside = self.installer.install(review, keep_old=os.path.lexists(folder) and not is_untouched)
        kept = Notice("Your changed copy is kept in {aside}", aside=aside) if aside else ""
        return _report(
            review,
            "installed",
            Notice.sentences(Notice("Installed {name} in {folder}.", name=name, folder=folder), kept),
            options,
        )

    def ask(self, review: SkillReview, question: str, changes: list[str], options: ReviewOptions) -> Result | None:
        """Show the skill. Returns None if the owner agrees, and otherwise the outcome."""
        warn(visible(translated(Notice.lines([*self._summary(review), *changes]))))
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

    def _summary(self, review: SkillReview) -> list[str]:
        bundle, needs = review.bundle, review.skill.file.needs
        title = f"{review.skill.name} {bundle.version}".rstrip()
        title = Notice("{title}, from {source}", title=title, source=bundle.source) if bundle.source else title
        lines = [
            title,
            f"  {review.skill.file.description}",
            Notice("Files: {names}", names=abbreviated_list(sorted(bundle.files), 30)),
        ]
        needed = filter(None, [*needs.programs, Notice.joined(" or ", needs.any_program), *needs.variables])
        lines.append(Notice("It needs: {names}", names=Notice.joined(", ", needed) or Notice("nothing")))
        if lacking := self.skills.catalog(MAIN).lacking(review.skill):
            lines += [
                Notice("  It cannot be used yet. {lacking}", lacking=lacking),
                *(Notice("  Its author says: {name}", name=x) for x in needs.installers),
            ]
        lines += [Notice("Its commands could {action}", action=action) for action in review.profile.lines()]
        if tool := review.skill.file.tool:
            lines.append(Notice("Its command calls the tool {tool} at once.", tool=tool))
        if not review.warnings:
            return [*lines, Notice("Nothing suspicious was found, which does not show that it is safe.")]
        return [
            *lines,
            Notice("Suspicious ({n}):", n=len(review.warnings)),
            *(Notice("  {warning}", warning=each) for each in review.warnings),
        ]


@command("skills install")
async def install(
    reviewer: SkillReviewer,
    options: Review,
    source: Annotated[str, argument("SOURCE", "A folder, a zip, a git URL, or @owner/name.")],
    wanted: Annotated[str, option("--name", "NAME", "Which, if it has several.")] = "",
) -> int:
    """Show what a skill needs and anything suspicious in it, and install it if you approve. Nothing is run."""
    return _exit_status(reviewer.install(source, wanted, None, options), options)


@command("skills update")
async def update(
    reviewer: SkillReviewer,
    options: Review,
    names: Annotated[list[str] | None, argument("[NAME]...", "By default all.")] = None,
    agent: AgentId = "main",
) -> int:
    """Get installed skills again from where they came, and show what has changed."""
    catalog, results = reviewer.skills.catalog(agent), []
    installed = [each for each in catalog.all_including_hidden() if each.record and each.record.source]
    by_name = {normalize_name(each.name): each for each in reversed(installed)}
    for each in [by_name.get(normalize_name(name)) or find_skill(catalog, name) for name in names or ()] or installed:
        if not (each.record and each.record.source):
            raise UsageError(
                Notice("{name} was not installed by yabby, so it has nowhere to be updated from.", name=each.name)
            )
        try:
            results.append(reviewer.install(each.record.source, each.record.within, each.skill.folder, options))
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
    bundle, config = of_folder(status.skill.folder), reviewer.skills.config
    fields = {"hosts": _sites([*catalog.profile(status.skill).hosts, *(hosts or ())])}
    save_hosts = partial(save_table, config.home.config, ("skills", "entries", normalize_name(status.name)), fields)
    if hosts:
        config.current = config.check(save_hosts(check=None))  # in force for the review, and not saved yet
    review = reviewer.installer.review(bundle, status.skill.folder, status.skill.path.parent)
    if refusal := reviewer.ask(review, Notice("Approve {name}?", name=review.skill.name), [], options):
        return _exit_status(refusal, options)
    if hosts:
        save_hosts(config.check)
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


def _changes(old: Bundle, new: Bundle) -> list[str]:
    names = [x for x in sorted({*old.files, *new.files}) if old.files.get(x) != new.files.get(x)]
    text = "\n".join(diff(x, old.files.get(x, b""), new.files.get(x, b"")) for x in names)
    rest = [Notice("… The rest of the diff is too long to show.")] if len(text) > _LONGEST_DIFF else []
    return [Notice("Changed: {names}", names=abbreviated_list(names, 30)), text[:_LONGEST_DIFF], *rest] if names else []
