"""`SkillReview`: what the owner is shown before they approve a skill, in a terminal or on a card.

A skill's author chooses its name, its description and its files. None of that may pass for yabby's own words, so prose
stands on lines that begin with ">", an odd name stands in quotes, and hidden characters are spelled out.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from yabby.core.changes import abbreviated_list, diff
from yabby.core.notices import Notice
from yabby.core.skill_profile import SkillProfile
from yabby.core.text import escape_controls, one_line
from yabby.features.skills.catalog import SkillCatalog
from yabby.features.skills.folders import Skill
from yabby.features.skills.install.bundle import Bundle
from yabby.features.skills.install.findings import SkillFinding, visible

MAX_FILES_NAMED, MAX_DIFFS, MAX_DIFF_CHARACTERS = 30, 100, 20_000
MAX_FINDINGS_ON_A_CARD = 50
"""A skill can have thousands, which would flood a chat."""

_PLAIN_NAME = re.compile(r"[\w./:@#%?&=+*~-]+", re.A)
_LINE_BREAK = re.compile("[\n\r\u2028\u2029]")


@dataclass(frozen=True)
class SkillReview:
    bundle: Bundle
    skill: Skill
    """The skill as it is, or will be, on the disk."""
    profile: SkillProfile
    cautions: list[str]
    """What is suspicious about the skill as a whole."""
    findings: list[SkillFinding]
    changes: Mapping[str, str] | None = None
    """The diff of each file that changes, if it replaces an installed skill."""
    keeps_old: bool = False
    """Whether the skill that it replaces was changed by hand, and so is put aside."""
    hosts: tuple[str, ...] = ()
    """The hosts that an approval saves in the skill's settings."""
    new_hosts: tuple[str, ...] = ()
    is_approved: bool = False
    """Whether this very content is in place, and the owner has approved it with this profile."""

    @property
    def code(self) -> str:
        """Return the code that stands for the content and the profile together."""
        return self.profile.pin[:12]

    @property
    def warnings(self) -> list[str]:
        return [*self.cautions, *map(str, self.findings)]

    def text(self, catalog: SkillCatalog, on_a_card: bool) -> Notice:
        lines = [*self._about(catalog, on_a_card), *self._suspicions(on_a_card), *self._changes()]
        return Notice.lines(Notice.of(each).map(_escaped) for each in lines)

    def _about(self, catalog: SkillCatalog, on_a_card: bool) -> Iterator[str]:
        bundle, file, needs = self.bundle, self.skill.file, self.skill.file.needs
        name = " ".join(map(shown_name, filter(None, (file.name, bundle.version))))
        title = Notice("The skill {name}", name=name)
        yield (
            Notice("{title}, from {source}", title=title, source=shown_name(bundle.source)) if bundle.source else title
        )
        yield _quoted(file.description)
        yield Notice("Files: {names}", names=abbreviated_list(map(shown_name, sorted(bundle.files)), MAX_FILES_NAMED))
        either = Notice.joined(" or ", map(shown_name, needs.any_program))
        needed = filter(None, [*map(shown_name, needs.programs), either, *map(shown_name, needs.variables)])
        yield Notice("It needs: {names}", names=Notice.joined(", ", needed) or Notice("nothing"))
        if lacking := catalog.lacking(self.skill, shown_name, with_commands=not on_a_card):
            yield Notice("  It cannot be used yet. {lacking}", lacking=lacking)
            yield from (Notice("  Its author says: {name}", name=_in_quotes(x)) for x in needs.installers[:5])
        yield from (Notice("Its commands could {action}", action=action) for action in self.profile.lines())
        if self.new_hosts:
            yield Notice("New among its hosts: {hosts}", hosts=Notice.joined(", ", self.new_hosts))
        if file.tool:
            yield Notice("Its command calls the tool {tool} at once.", tool=shown_name(one_line(file.tool, 100)))

    def _suspicions(self, on_a_card: bool) -> Iterator[str]:
        if not (count := len(self.cautions) + len(self.findings)):
            yield Notice("Nothing suspicious was found, which does not show that it is safe.")
            return
        yield Notice("Suspicious ({n}):", n=count)
        yield from (Notice("  {warning}", warning=each) for each in self.cautions)
        shown = _varied(self.findings, MAX_FINDINGS_ON_A_CARD if on_a_card else None)
        for each in shown:
            place = shown_name(each.file) + (f":{each.line}" if each.line else "")
            yield Notice("  {warning}", warning=Notice.sentences(place, each.what))
            yield from [_quoted(each.text)] if each.text else []
        if left_out := len(self.findings) - len(shown):
            yield Notice("  … and {n} more, too many to show.", n=f"{left_out:,}")

    def _changes(self) -> Iterator[str]:
        if self.changes:
            yield Notice("Changed: {names}", names=abbreviated_list(map(shown_name, self.changes), MAX_FILES_NAMED))
            diffs = list(self.changes.values())[:MAX_DIFFS]
            limit = _longest_shown(list(map(len, diffs)))
            for text in diffs:
                yield from map(_quoted, text[:limit].split("\n"))
                if len(text) > limit:
                    yield Notice("… The rest of the diff is too long to show.")
            if left_out := len(self.changes) - len(diffs):
                yield Notice("  … and {n} more, too many to show.", n=f"{left_out:,}")
        if self.keeps_old:
            yield Notice("The installed copy was changed by hand. It will be kept in skills-removed/.")


def differences(old: Bundle, new: Bundle) -> dict[str, str]:
    """Return the diff of each changed file, with SKILL.md first."""
    names = sorted({*old.files, *new.files}, key=lambda each: (each != new.main, each))
    changed = [each for each in names if old.files.get(each) != new.files.get(each)]
    return {each: diff(each, old.files.get(each, b""), new.files.get(each, b"")) for each in changed}


def _longest_shown(sizes: list[int]) -> int:
    """Return where to cut each diff so that all fit. One long diff then cannot push another out of sight."""
    limits = range(MAX_DIFF_CHARACTERS + 1)
    return bisect_right(limits, MAX_DIFF_CHARACTERS, key=lambda limit: sum(min(each, limit) for each in sizes)) - 1


def shown_name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else _in_quotes(name)


def _in_quotes(text: str) -> str:
    return f"“{_escaped(re.sub('[“”]', chr(39), text))}”"


def _quoted(line: str) -> Notice:
    return Notice.joined("", ["> ", line])


def _escaped(text: str) -> str:
    return _LINE_BREAK.sub(lambda found: ascii(found[0])[1:-1], escape_controls(visible(text)))


def _varied(findings: list[SkillFinding], limit: int | None) -> list[SkillFinding]:
    """Choose findings of each kind in turn, so that many harmless ones cannot push a grave one out of sight."""
    seen, ranks = Counter[str](), []
    for at, each in enumerate(findings):
        seen[kind := Notice.of(each.what).template] += 1
        ranks.append((seen[kind], at))
    return [findings[at] for at in sorted(at for _, at in sorted(ranks)[:limit])]
