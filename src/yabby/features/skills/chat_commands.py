"""The chat command /skills."""

from yabby.core.notices import Notice
from yabby.core.skill_file import normalize_name
from yabby.core.text import one_line
from yabby.features.skills.session_skills import SessionSkills
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn

MAX_LISTED = 50


async def _skills(turn: Turn, argument: str, skills: SessionSkills | None) -> None:
    """List the skills. /NAME runs one, and what follows the name is its input."""
    every = skills.all() if skills else []
    found = [each for each in every if argument.casefold() in f"{each.name} {each.skill.file.description}".casefold()]
    lines = [
        f"/{normalize_name(x.name)}  {x.problem or one_line(x.skill.file.description, 100)}" for x in found[:MAX_LISTED]
    ]
    if len(found) > MAX_LISTED:
        lines.append(Notice("{n} more. Add a word to look for, or run `yabby skills list`.", n=len(found) - MAX_LISTED))
    turn.tell(Notice.lines(lines) or Notice("There are no skills."))


SKILLS_COMMAND = ChatCommand("skills", _skills, survives_stop=True)
