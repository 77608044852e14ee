"""`SkillInstaller`: prepares the owner's review of a skill, and after a yes installs exactly the reviewed content."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core import skill_file
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.skill_profile import SkillProfile
from yabby.features.skills.catalog import BUILT_IN, SkillStatus
from yabby.features.skills.folders import Skill
from yabby.features.skills.install import findings
from yabby.features.skills.install.bundle import Bundle
from yabby.features.skills.profiles import SkillProfiles
from yabby.features.skills.records import SkillRecord, SkillRecords
from yabby.features.skills.service import Skills
from yabby.store.store import Store

REMOVED = "skills-removed"


@dataclass(frozen=True)
class SkillReview:
    bundle: Bundle
    skill: Skill
    """The skill as it is, or will be, on the disk."""
    profile: SkillProfile
    warnings: list[str]

    @property
    def code(self) -> str:
        """Return the code that stands for the content and the profile together."""
        return self.profile.pin[:12]


@dataclass
class SkillInstaller:
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _skills: Skills
    _profiles: SkillProfiles

    def __post_init__(self) -> None:
        self._records = SkillRecords(self._config.home.skill_records)

    def review(self, bundle: Bundle, folder: Path | None = None, found_in: Path | None = None) -> SkillReview:
        """Prepare a review. A skill without a `folder` is to be installed. `found_in` may be a link to the folder."""
        if (file := bundle.file).problem:
            raise UsageError(Notice("That skill cannot be used. {why}", why=file.problem))
        if not folder and not re.fullmatch(skill_file.NAME, name := skill_file.normalize_name(file.name)):
            name = re.sub(r"[\W_]+", "-", name).strip("-") or "skill"
        folder = folder or Path(os.path.realpath(self._config.home.skills)) / name
        skill = Skill(file, (found_in or folder) / bundle.main, folder)
        profile = self._profiles.of_files(skill, bundle.files, bundle.hash)
        config, asked = self._config.current, file.needs.all_variables
        own = {name for each in config.providers.values() for name in each.key_names}
        own |= {each.upper() for each in config.variables}
        taken = [name for name in asked if name.upper() in own or name.upper().startswith("YABBY_")]
        warnings = [
            *bundle.warnings,
            *(Notice("It asks for {name}, which yabby itself uses.", name=name) for name in taken),
        ]
        others = self._skills.catalog(MAIN).all() if asked else []
        owners = {x: y.name for y in others if y.skill.folder != folder for x in y.skill.file.needs.all_variables}
        warnings += [
            Notice("It asks for {name}, as the skill {owners} does.", name=x, owners=owners[x])
            for x in profile.keys
            if x in owners
        ]
        return SkillReview(bundle, skill, profile, [*warnings, *map(str, findings.findings(bundle.files))])

    def record_of(self, folder: Path) -> SkillRecord | None:
        return self._records.all().get(self._records.key(folder))

    def approve(self, reviewed: SkillReview, origin: SkillRecord | None) -> None:
        """Record the owner's approval. `origin` says where the skill came from."""
        records, bundle = self._records, reviewed.bundle
        source = origin.model_dump() if origin else {x: getattr(bundle, x) for x in ("source", "within", "version")}
        record = SkillRecord(**source | {"hash": bundle.hash, "pin": reviewed.profile.pin})
        with records.changing() as kept:
            kept[records.key(reviewed.skill.folder)] = record
        self._store.audit.record(
            "", Notice("approve the skill {name} at {code}", name=reviewed.skill.name, code=reviewed.code)
        )

    def install(self, reviewed: SkillReview, keep_old: bool) -> Path | None:
        """Install the skill, and return where any old version was put.

        The record is written first, so that no crash leaves a skill unpinned.
        """
        folder, put_aside = reviewed.skill.folder, None
        with tempfile.TemporaryDirectory(prefix=".new-", dir=folder.parent) as scratch:
            reviewed.bundle.write(draft := Path(scratch, "new"))
            self.approve(reviewed, None)
            if keep_old:
                put_aside = self._put_aside(folder)
            elif folder.exists():
                folder.rename(Path(scratch, "old"))
            draft.rename(folder)
        return put_aside

    def remove(self, status: SkillStatus) -> Path:
        """Move the skill aside, and return its new place. If the skill is a link, only the link is moved."""
        folder, records = status.skill.path.parent, self._records
        if status.place in ("folder", BUILT_IN) or folder.name.casefold() == "skills":
            advice = f"yabby config set skills.entries.{skill_file.normalize_name(status.name)}.enabled false"
            cause = (
                Notice("{name} comes with yabby", name=status.name)
                if status.place == BUILT_IN
                else Notice("{folder} is yours to delete", folder=folder)
            )
            raise UsageError(Notice("{why}. To turn the skill off: {advice}", why=cause, advice=advice))
        put_aside = self._put_aside(folder)
        if status.record:
            with records.changing() as kept:
                kept.pop(records.key(status.skill.folder), None)
        self._store.audit.record("", Notice("remove the skill {name}", name=status.name))
        return put_aside

    def _put_aside(self, folder: Path) -> Path:
        (self._config.home.root / REMOVED).mkdir(exist_ok=True)
        place = tempfile.mkdtemp(prefix=f"{self._clock.now():%Y-%m-%d}-", dir=self._config.home.root / REMOVED)
        return Path(shutil.move(folder, Path(place, folder.name)))
