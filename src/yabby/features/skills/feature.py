"""Registers the skills feature, and defines its chat command /skills."""

from yabby.core.notices import Notice
from yabby.core.skill_file import normalize_name
from yabby.core.text import one_line
from yabby.features.feature import Feature
from yabby.features.skills.install.installer import SkillInstaller
from yabby.features.skills.install.pending import FetchedSkills, PendingReviews
from yabby.features.skills.install.tool import ManageSkills
from yabby.features.skills.profiles import SkillProfiles
from yabby.features.skills.service import Skills
from yabby.features.skills.session_skills import SessionSkills
from yabby.features.skills.source import SkillSource
from yabby.features.skills.tool import SaveSkill
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn

MAX_LISTED = 50


async def _skills(turn: Turn, argument: str, skills: SessionSkills | None) -> None:
    """List the skills. /NAME runs one, and what follows the name is its input."""
    every = skills.all() if skills else []
    found = [each for each in every if argument.casefold() in f"{each.name} {each.skill.file.description}".casefold()]
    listed = found[:MAX_LISTED]
    lines = [Notice.joined("  ", [f"/{normalize_name(x.name)}", x.problem or one_line(x.summary, 100)]) for x in listed]
    if len(found) > MAX_LISTED:
        lines.append(Notice("{n} more. Add a word to look for, or run `yabby skills list`.", n=len(found) - MAX_LISTED))
    turn.tell(Notice.lines(lines) or Notice("There are no skills."))


FEATURE = Feature(
    tools=[SaveSkill, ManageSkills],
    chat_commands=[ChatCommand("skills", _skills, survives_stop=True)],
    services=[Skills, SkillProfiles, SkillInstaller],
    session_services=[FetchedSkills],
    private_turn_services=[SessionSkills, SkillSource, PendingReviews],
)
