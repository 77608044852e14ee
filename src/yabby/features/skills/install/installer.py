"""`SkillInstaller`: prepares the owner's review of a skill, and after a yes installs exactly the reviewed content."""

import asyncio
import os
import re
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from yabby.config.source import ConfigSource
from yabby.config.toml_edits import save_table
from yabby.core import skill_file
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.features.skills.catalog import BUILT_IN, SkillCatalog, SkillStatus
from yabby.features.skills.folders import Skill
from yabby.features.skills.install.bundle import Bundle
from yabby.features.skills.install.findings import findings
from yabby.features.skills.install.review import SkillReview, differences, shown_name
from yabby.features.skills.install.sources import of_folder
from yabby.features.skills.profiles import SkillProfiles
from yabby.features.skills.records import SkillRecord, SkillRecords
from yabby.store.store import Store

REMOVED = "skills-removed"

_DRAFT, _ABANDONED_AFTER_SECONDS = ".new-", 3_600


@dataclass
class SkillInstaller:
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _profiles: SkillProfiles

    def __post_init__(self) -> None:
        self._records = SkillRecords(self._config.home.skill_records)

    async def review_install(self, bundle: Bundle, catalog: SkillCatalog, folder: Path | None = None) -> SkillReview:
        """Prepare the review of a fetched skill. `folder` is that of the skill which it updates."""
        folder = folder or self._folder_for(bundle)
        review = await self._review(bundle, Skill(bundle.file, folder / bundle.main, folder), catalog)
        record, old = self._records.all().get(self._records.key(folder)), None
        if not os.path.lexists(folder):
            if other := catalog.named(review.skill.name):
                template = "You have a skill of that name in {folder}. Only one can count."
                review.cautions.append(Notice(template, folder=shown_name(str(other.skill.folder))))
            return review
        if not (record and record.source):
            raise UsageError(Notice("{folder} is there already, and is your own. Remove it first.", folder=folder))
        if record.source != bundle.source:
            name, source = shown_name(review.skill.name), shown_name(record.source)
            review.cautions.insert(
                0, Notice("It takes the place of the {name} from {source}.", name=name, source=source)
            )
        with suppress(UsageError):
            old = await asyncio.to_thread(of_folder, folder)
        is_untouched = bool(old and old.hash == record.hash)
        return replace(
            review,
            changes=await asyncio.to_thread(differences, old, bundle) if old else None,
            keeps_old=not is_untouched,
            is_approved=is_untouched and (bundle.hash, review.profile.pin) == (record.hash, record.pin),
        )

    async def review_approval(
        self, status: SkillStatus, catalog: SkillCatalog, new_hosts: Sequence[str]
    ) -> SkillReview:
        """Prepare the review of a skill as it is on the disk, with any hosts that its profile is to gain."""
        bundle, record = await asyncio.to_thread(of_folder, status.skill.folder), status.record
        skill = Skill(bundle.file, status.skill.path.parent / bundle.main, status.skill.folder)
        known = self._profiles.of_files(skill, bundle.files, bundle.hash).hosts if new_hosts else ()
        hosts = tuple(dict.fromkeys([*known, *new_hosts]))
        review = await self._review(bundle, skill, catalog, hosts)
        is_approved = bool(record and (bundle.hash, review.profile.pin) == (record.hash, record.pin))
        added = tuple(each for each in hosts if each not in known)
        return replace(review, hosts=hosts, new_hosts=added, is_approved=is_approved)

    def _folder_for(self, bundle: Bundle) -> Path:
        if not re.fullmatch(skill_file.NAME, name := skill_file.normalize_name(bundle.file.name)):
            name = re.sub(r"[\W_]+", "-", name).strip("-") or "skill"
        return Path(os.path.realpath(self._config.home.skills)) / name

    async def _review(
        self, bundle: Bundle, skill: Skill, catalog: SkillCatalog, hosts: Sequence[str] = ()
    ) -> SkillReview:
        if skill.file.problem:
            raise UsageError(Notice("That skill cannot be used. {why}", why=skill.file.problem))
        profile = self._profiles.of_files(skill, bundle.files, bundle.hash, hosts)
        config, asked = self._config.current, skill.file.needs.all_variables
        own = {name for each in config.providers.values() for name in each.key_names}
        own |= {each.upper() for each in config.variables}
        taken = [shown_name(name) for name in asked if name.upper() in own or name.upper().startswith("YABBY_")]
        cautions = [*bundle.warnings, *(Notice("It asks for {name}, which yabby itself uses.", name=x) for x in taken)]
        others = [each for each in (catalog.all() if asked else []) if each.skill.folder != skill.folder]
        owners = {name: shown_name(each.name) for each in others for name in each.skill.file.needs.all_variables}
        cautions += [
            Notice("It asks for {name}, as the skill {owners} does.", name=x, owners=owners[x])
            for x in profile.keys
            if x in owners
        ]
        return SkillReview(bundle, skill, profile, cautions, await asyncio.to_thread(findings, bundle.files))

    def approve(self, reviewed: SkillReview, origin: SkillRecord | None) -> None:
        """Record the owner's approval. `origin` says where the skill came from."""
        records, bundle, config = self._records, reviewed.bundle, self._config
        if reviewed.hosts:
            table = ("skills", "entries", skill_file.normalize_name(reviewed.skill.name))
            save_table(config.home.config, table, {"hosts": list(reviewed.hosts)}, config.check)
            config.refresh()
        source = origin.model_dump() if origin else {x: getattr(bundle, x) for x in ("source", "within", "version")}
        record = SkillRecord(**source | {"hash": bundle.hash, "pin": reviewed.profile.pin})
        with records.changing() as kept:
            kept[records.key(reviewed.skill.folder)] = record
        self._store.audit.record(
            "", Notice("approve the skill {name} at {code}", name=reviewed.skill.name, code=reviewed.code)
        )

    async def install(self, reviewed: SkillReview) -> Path | None:
        """Install the skill, and return where any old version was put.

        The record is written first, so that no crash leaves a skill unpinned.
        """
        folder, put_aside = reviewed.skill.folder, None
        _delete_abandoned_drafts(folder.parent)
        with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder.parent, ignore_cleanup_errors=True) as scratch:
            await reviewed.bundle.write(draft := Path(scratch, "new"))
            has_owners_work = await asyncio.to_thread(self._has_owners_work, folder)
            self.approve(reviewed, None)
            if has_owners_work:
                put_aside = self._put_aside(folder)
            elif folder.exists():
                folder.rename(Path(scratch, "old"))
            draft.rename(folder)
        return put_aside

    def _has_owners_work(self, folder: Path) -> bool:
        """Whether the folder holds more than yabby installed. It may have changed while the question was open."""
        record = self._records.all().get(self._records.key(folder))
        with suppress(UsageError):
            if record and folder.exists() and of_folder(folder).hash == record.hash:
                return os.path.lexists(folder / ".git")  # the hash leaves it out
        return os.path.lexists(folder)

    def remove(self, status: SkillStatus) -> Path:
        """Move the skill aside, and return its new place. If the skill is a link, only the link is moved."""
        folder, records = status.skill.path.parent, self._records
        if cause := why_not_removable(status):
            advice = f"yabby config set skills.entries.{skill_file.normalize_name(status.name)}.enabled false"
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


def _delete_abandoned_drafts(skills: Path) -> None:
    """Delete what a crash has left of an install. A recent draft may be that of another process."""
    for each in skills.glob(f"{_DRAFT}*"):
        with suppress(OSError):
            if time.time() - each.lstat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(each)


def why_not_removable(status: SkillStatus) -> Notice | None:
    if status.place == BUILT_IN:
        return Notice("{name} comes with yabby", name=status.name)
    if (folder := status.skill.path.parent).name.casefold() == "skills" or status.place == "folder":
        return Notice("{folder} is yours to delete", folder=folder)
    return None
