"""`SessionSkills`: gives a turn's tools the text, the folders and the approved access of the agent's skills."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from yabby.config.source import ConfigSource
from yabby.core.changes import digest
from yabby.core.events import NoteAdded, ToolStarted
from yabby.core.skill_file import RUNS_A_SKILL, normalize_name
from yabby.core.skill_profile import SkillAccess, SkillCopy, SkillProfile
from yabby.core.values import FILES, Permit
from yabby.features.shell.network_needs import INSTALL
from yabby.features.skills.catalog import BUILT_IN, SkillCatalog, SkillStatus
from yabby.features.skills.copies import can_be_copied, has_newer_data, refresh_copy
from yabby.features.skills.folders import Skill, digests
from yabby.features.skills.mentions import SkillMentions
from yabby.features.skills.profiles import BY_HOST, BY_SCRIPT, SkillProfiles, installs_for, match_score
from yabby.features.skills.published_paths import PublishedPaths
from yabby.paths import is_inside
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.store.journal import Journal
from yabby.store.store import Store


class SessionSkills(SkillCatalog, SkillAccess):
    def __init__(
        self, tracker: ChangeTracker, config: ConfigSource, profiles: SkillProfiles, store: Store, journal: Journal
    ) -> None:
        super().__init__(tracker.agent, tracker.workspace, tracker.approved, config, profiles)
        self._store, self._journal = store, journal

    def permits(self) -> list[Permit]:
        """Return permits for the profiles that the owner has approved in a review."""
        pinned = [(each, each.record.pin) for each in self._statuses or () if each.record and each.record.pin]
        return [SkillProfile(normalize_name(each.name), pin).permit for each, pin in pinned]

    def profile_for(self, command: str) -> SkillProfile | None:
        claims = [(match_score(x.skill, self._workspace.show(x.skill.folder), command), x) for x in self.usable()]
        if INSTALL.search(command) and not any(score >= BY_SCRIPT for score, _ in claims):
            following = [each for each in self._recently_read()[:1] if installs_for(each, command)]
            claims += [(BY_SCRIPT, each) for each in self.usable() if each.skill in following]
        claims = sorted((each for each in claims if each[0]), key=lambda each: -each[0])
        if not claims:
            return None
        granted = {*self.permits(), *(each.permit for each in self._store.grants.all(self._agent))}
        found: list[SkillProfile] = []
        for score, each in [x for x in claims if x[0] == claims[0][0]][:10]:
            with suppress(OSError, ValueError):
                profile = self.profile(each.skill)
                is_worth_asking = score > BY_HOST or profile.permit in granted
                if is_worth_asking and not profile.is_empty and not self._unapproved(each):
                    found.append(profile)
        return min(found, key=lambda each: each.permit not in granted, default=None)

    def with_real_paths(self, command: str) -> str:
        return self._published_paths().in_command(command) if "/" in command or "." in command else command

    def copies_for(self, command: str, profile_of: str) -> tuple[str, Sequence[SkillCopy]]:
        copies = []
        for skill in [each.skill for each in self.usable() if each.place != BUILT_IN]:
            names = (skill.folder.name, skill.path.parent.name, normalize_name(skill.name))
            if not (any(each in command for each in names) and (copy := self._copy_of(skill))):
                continue
            mentions = SkillMentions(command, skill, copy, self._workspace.root)
            if not (mentions.used or mentions.data or str(copy) in command):
                continue
            with suppress(OSError, ValueError):  # it then runs where it is
                refresh_copy(skill, copy)
                is_writable = normalize_name(skill.name) == profile_of or self.profile(skill).is_empty
                if not self._workspace.holds(skill.folder):
                    moved, mount_at = mentions.used | mentions.data, ""
                elif mentions.used and not mentions.may_edit:  # its scripts may find the workspace from their own path
                    moved, mount_at = set(), str(skill.folder)
                else:
                    moved, mount_at = mentions.data, ""
                copies.append(SkillCopy(str(copy), is_writable, mount_at))
                command = mentions.moved_to_the_copy(moved)
        return command, copies

    def locate(self, path: str) -> str:
        written = self._workspace.locate(path)
        real = written if os.path.lexists(written) else self._published_paths().locate(path) or written
        if (status := self._holder(real)) and (copy := self._copy_of(status.skill)):
            name = str(real.relative_to(status.skill.folder))
            real = copy / name if has_newer_data(status.skill, copy, name) else real
        return path if real == written else str(real)

    def _published_paths(self) -> PublishedPaths:
        return PublishedPaths(self._workspace, [x.skill for x in self.usable()], self._recently_read, self._copy_of)

    def _copy_of(self, skill: Skill) -> Path | None:
        folders = self._workspace.command_folders
        return folders.skill_copy(normalize_name(skill.name)) if folders and can_be_copied(skill) else None

    def _recently_read(self) -> list[Skill]:
        """Return the skills that the conversation has read or was told to run, the latest first."""
        by_path, paths = {self.shown_path(each): each.skill for each in self.usable()}, list[str]()
        for event in reversed(self._journal.events if by_path else ()):
            if isinstance(event, ToolStarted) and event.action.account == FILES and event.action.verb == "read":
                paths.append(event.action.target)
            elif isinstance(event, NoteAdded) and event.text.startswith("From "):
                paths.append(event.text[5:].partition(f". {RUNS_A_SKILL}")[0])
        return [by_path[each] for each in dict.fromkeys(paths) if each in by_path]

    def folders(self) -> Sequence[str]:
        roots = [Path(os.path.realpath(root)) for place, root in self._roots() if place != "workspace"]
        roots = [each for each in roots if not self._config.home.root.is_relative_to(each)]
        outside = [x.skill.folder for x in self.usable() if not self._workspace.holds(x.skill.folder)]
        own = [each for each in outside if not self._config.home.root.is_relative_to(each)]
        if len(own) > 50:  # each folder is a mount
            own = [*roots, *(each for each in own if not any(map(each.is_relative_to, roots)))]
        return [str(each) for each in own if not self._workspace.holds(each)]

    def _holder(self, real: Path) -> SkillStatus | None:
        if not (holder := next((each for each in self.usable() if is_inside(real, each.skill.folder)), None)):
            return None
        return None if self._workspace.is_private(real) and not is_inside(real, self._config.home.skills) else holder

    def holds(self, real: str) -> bool:
        return bool(self._holder(Path(real)))

    def as_read(self, real: str, data: bytes) -> bytes | None:
        if not (status := self._holder(path := Path(real))):
            return None
        if path == status.skill.folder / status.skill.path.name:
            return self.instructions(status).encode() if digest(data) == status.skill.digest else None
        if self.is_own(status.skill) or self._unapproved(status):  # `Approved` labels the workspace's own skills
            return None
        # The digest catches a file that was changed for the read, and then changed back.
        with suppress(OSError, ValueError):
            approved = digests(status.skill.folder).get(str(path.relative_to(status.skill.folder)))
            return data if approved == digest(data) else None
        return None

    def instructions(self, status: SkillStatus, with_head: bool = True) -> str:
        """Return the skill's SKILL.md, and what the model needs to know to follow it."""
        skill, facts = status.skill, []
        folder = self._workspace.show(skill.folder)
        with suppress(OSError, ValueError):
            if others := [name for name in digests(skill.folder) if name != skill.path.name]:
                facts.append(f"This skill's other files are in {folder}/. Read or run them when you need them.")
            if (copy := self._copy_of(skill)) and copy.exists():
                facts.append(f"What its scripts save beside themselves is in {copy}/.")
            profile = self.profile(skill)
            if profile.keys or profile.variables or (profile.hosts and others):
                facts.append(
                    "Run its commands with plain exec, and skip any steps that set up a key. A command that names its "
                    f"script, program or variable can {'; '.join(profile.lines())}."
                )
        text = (skill.file.text if with_head or not skill.file.body else skill.file.body).rstrip()
        text = text.replace("{baseDir}", str(skill.folder))
        return f"{text}\n\n[yabby: {' '.join(facts)}]" if facts else text
