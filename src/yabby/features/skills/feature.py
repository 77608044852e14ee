"""Registers the skills feature."""

from yabby.features.feature import Feature
from yabby.features.skills.chat_commands import SKILLS_COMMAND
from yabby.features.skills.install.installer import SkillInstaller
from yabby.features.skills.profiles import SkillProfiles
from yabby.features.skills.service import Skills
from yabby.features.skills.session_skills import SessionSkills
from yabby.features.skills.source import SkillSource
from yabby.features.skills.tool import SaveSkill

FEATURE = Feature(
    tools=[SaveSkill],
    chat_commands=[SKILLS_COMMAND],
    services=[Skills, SkillProfiles, SkillInstaller],
    private_turn_services=[SessionSkills, SkillSource],
)
