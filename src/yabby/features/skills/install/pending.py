"""`PendingReviews`: keeps a fetched skill from its card until the owner's yes, so that the yes is to those bytes."""

from dataclasses import dataclass, field
from pathlib import Path

from yabby.core.tool import ToolError
from yabby.core.values import Action, Label
from yabby.features.skills.install.bundle import Bundle
from yabby.features.skills.install.guarded import GuardedFetcher
from yabby.features.skills.install.installer import SkillInstaller
from yabby.features.skills.install.review import SkillReview
from yabby.features.skills.install.sources import SkillOrigin
from yabby.features.skills.session_skills import SessionSkills
from yabby.store.journal import Journal

_MAX_KEPT = 10


@dataclass(frozen=True)
class WantedSkill:
    origin: SkillOrigin
    within: str
    """The skill's name in a source that has several."""
    folder: Path | None = None
    """The folder of the installed skill that it updates."""


@dataclass
class FetchedSkills:
    """One session's fetched skills. A restart loses them, and they are then fetched again and compared."""

    bundles: dict[WantedSkill, Bundle] = field(default_factory=dict, init=False)
    not_yet_shown: set[WantedSkill] = field(default_factory=set, init=False)
    """Those whose fetching had a card of its own, and whose review is still to come."""

    def keep(self, wanted: WantedSkill, bundle: Bundle) -> None:
        self.bundles.pop(wanted, None)
        self.bundles[wanted] = bundle
        for old in list(self.bundles)[:-_MAX_KEPT]:
            del self.bundles[old]


@dataclass
class PendingReviews:
    _fetched: FetchedSkills
    _installer: SkillInstaller
    _skills: SessionSkills
    _journal: Journal

    def __post_init__(self) -> None:
        self._reviews: dict[str, SkillReview] = {}

    async def review(self, wanted: WantedSkill, fetcher: GuardedFetcher, is_answered: bool) -> SkillReview | Action:
        """Return the skill's review, or the action of fetching it if the gate must have that first."""
        fetched = self._fetched
        bundle = fetched.bundles.get(wanted) if is_answered or wanted in fetched.not_yet_shown else None
        fetched.not_yet_shown.discard(wanted)
        if not bundle:
            fetched.bundles.pop(wanted, None)
            if obstacle := fetcher.obstacle(wanted.origin, is_recorded=bool(wanted.folder)):
                return obstacle
            fetched.keep(wanted, bundle := await fetcher.fetch(wanted.origin, wanted.within))
        return await self._installer.review_install(bundle, self._skills, wanted.folder)

    async def fetch_for_review(self, wanted: WantedSkill, fetcher: GuardedFetcher) -> None:
        """Fetch a skill whose fetching the gate has allowed. The next call for it gets its review."""
        self._fetched.keep(wanted, await fetcher.fetch(wanted.origin, wanted.within))
        self._fetched.not_yet_shown.add(wanted)

    def mark(self, review: SkillReview, is_answered: bool) -> str:
        """Return the mark by which an action names this review, for `take`.

        After a yes to other content it raises. The gate would ask again under the same card's id, and a second tap on
        the old card's button would then approve what the owner has not read.
        """
        mark, calls = f"{review.skill.folder} {review.profile.pin}", self._journal.state.open_calls.values()
        shown = [action for x in calls for action in (x.approval and x.approval.action, x.listed_as) if action]
        if is_answered and not any(mark in each.carries for each in shown):
            problem = "Nothing was changed: the owner has not seen the skill as it is now."
            raise ToolError(f"{problem} Make the same call again, to show it.", Label.OWNER)
        self._reviews[mark] = review
        return mark

    def take(self, action: Action) -> SkillReview:
        """Return the review that the allowed action names, and let go of its files."""
        review = self._reviews.pop(action.carries[0])
        self._fetched.bundles = {key: x for key, x in self._fetched.bundles.items() if x is not review.bundle}
        return review
