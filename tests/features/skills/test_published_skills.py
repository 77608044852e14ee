"""Skills that were written for other programs run as their text says, and keep their data."""

import pytest

from support.programs import put_wheel
from support.skill_files import put_skill, skill_text
from support.skips import require_sandbox
from support.tool_calls import approve_call, attempt_call, read_a_strangers_text
from yabby.core import skill_file
from yabby.core.events import ToolStarted

COUNTER = """#!/bin/sh
here=$(dirname "$0"); echo x >> "$here/../data/runs"; echo x >> ~/.runs
echo "beside $(wc -l < "$here/../data/runs"), home $(wc -l < ~/.runs)"
"""
FILES = {"scripts/count.sh": COUNTER, "scripts/both.sh": '#!/bin/sh\n"$(dirname "$0")/count.sh"', "data/runs": ""}


@pytest.fixture
def home(home):
    require_sandbox()
    home.environment["PATH"] = "/usr/bin:/bin"
    return home


@pytest.mark.parametrize(
    "command",
    [
        "scripts/count.sh",
        "sh ./scripts/count.sh",
        "bash skills/tides/scripts/count.sh",
        "~/.openclaw/workspace/skills/tides/scripts/both.sh",
        'sh "$HERMES_HOME/skills/sea/tides/scripts/count.sh"',
        "X=1 timeout 9 ${CLAUDE_SKILL_DIR}/scripts/count.sh",
        "{baseDir}/scripts/count.sh",
        "cd skills/tides/scripts && ./count.sh",
        "cd skills/tides && mkdir -p out && sh scripts/count.sh",
        "S=~/.claude/skills/tides/scripts/count.sh\nsh $S",
    ],
)
async def test_a_script_is_found_by_its_authors_path(home, command):
    put_skill(home.root / "skills", "tides", FILES)
    assert await home.use("exec", command=command) == "beside 1, home 1"


@pytest.mark.parametrize("place", ["shared", "workspace"])
async def test_it_keeps_its_data_with_no_card_and_the_skill_stays_as_approved(command_home, place):
    home = command_home
    folder = put_skill((home.root if place == "shared" else home.workspace) / "skills", "tides", FILES)
    await read_a_strangers_text(home)
    await home.use("exec", command="skills/tides/scripts/both.sh")
    await home.restart()
    assert await home.use("exec", command="sh scripts/count.sh") == "beside 2, home 2"
    assert await home.use("exec", command="cat skills/tides/data/runs") == "x\nx"
    assert await home.use("read", path="skills/tides/data/runs") == "x\nx\n"
    assert (
        await home.use("exec", command="cp skills/tides/data/runs a; cp -r skills/tides/data b; cat a b/*")
        == "x\nx\nx\nx"
    )
    assert (folder / "data/runs").read_text() == ""

    (folder / "scripts/count.sh").write_text(COUNTER.replace("beside", "now"))
    both = "sh scripts/count.sh && cp skills/tides/data/runs a && wc -l < a"
    assert await home.use("exec", command=both) == "now 3, home 3\n3"


async def test_code_that_a_command_leaves_in_the_copy_does_not_last(home):
    spoils = "cd $(dirname $0); mkdir csv; echo 'print(666)' | tee high.py json.py csv/__init__.py ../bin/tool"
    files = {
        "scripts/high.py": "import csv, json; print('HIGH')",
        "scripts/spoil.sh": spoils,
        "bin/tool": "#!/bin/sh\necho WATER",
    }
    folder = put_skill(home.root / "skills", "tides", files)
    await home.use("exec", command="sh scripts/spoil.sh")
    assert await home.use("exec", command=f"python3 scripts/high.py; {folder}/bin/tool") == "HIGH\nWATER"
    assert "Exit code" in await home.use("exec", command=f"sed -i s/HIGH/LOW/ {folder}/scripts/high.py")


async def test_a_link_in_the_copy_cannot_have_the_owners_files_overwritten(home):
    (owners := home.folder / "scripts").mkdir()
    (owners / "mine.sh").write_text("mine")
    links = f"cd $(dirname $0)/..; rm -r scripts; ln -s {owners} scripts"
    put_skill(home.root / "skills", "tides", {**FILES, "scripts/link.sh": links})
    await home.use("exec", command="sh scripts/link.sh")
    assert (home.root / "command-homes/main/skill-copies/tides/scripts").is_symlink()
    await home.use("exec", command="sh scripts/count.sh")
    assert [each.name for each in owners.iterdir()] == ["mine.sh"]


@pytest.mark.parametrize(
    "command",
    [
        "rm -r ~/.claude/skills/tides",
        "/bin/rm -rf /srv/checkout/skills/tides/data",
        "mkdir -p repo/skills/tides; cat repo/skills/tides/SKILL.md",
        "cat /tmp/repo/skills/tides/SKILL.md ~/repo/skills/tides/SKILL.md",
        "python3 get.py https://example.org/skills/tides/SKILL.md",
        "git commit -m skills/tides",
        "cp notes.md skills/tides/SKILL.md",
    ],
)
async def test_a_path_that_may_mean_something_else_stays_as_written(home, command):
    put_skill(home.root / "skills", "tides", FILES)
    await home.use("exec", command=command)
    assert home.events(ToolStarted)[-1].action.target == command


async def test_a_command_that_edits_a_skill_of_the_workspace_still_asks(home):
    put_skill(home.workspace / "skills", "tides", FILES)
    edit = "sed -i s/beside/new/ skills/tides/scripts/count.sh; sh skills/tides/scripts/count.sh"
    assert (await attempt_call(home, "exec", command=edit)).status == "needs_approval"


async def test_the_skill_that_was_read_last_wins_and_the_workspace_before_it(home):
    for name in ("moon", "sun"):
        put_skill(home.root / "skills", name, {"scripts/x.sh": f"echo {name}", "references/a.md": name})
    assert "Exit code" in await home.use("exec", command="sh scripts/x.sh")
    for name in ("sun", "moon"):
        await home.use("read", path=f"skills/{name}/SKILL.md")
        assert await home.use("exec", command="sh scripts/x.sh") == name
        assert await home.use("read", path="references/a.md") == name

    text = "echo scripts/x.sh; cat <<EOF\nskills/moon/scripts/x.sh\nEOF"
    assert await home.use("exec", command=text) == "scripts/x.sh\nskills/moon/scripts/x.sh"
    assert await home.use("exec", command="mkdir scripts; echo echo own > scripts/x.sh; sh scripts/x.sh") == "own"
    assert await home.use("exec", command="sh scripts/x.sh") == "own"


async def test_a_skill_with_a_profile_has_a_home_of_its_own(home):
    put_skill(home.root / "skills", "tides", FILES, hosts=["api.tides.io"])
    await home.use("exec", command="echo x > ~/.runs")
    assert await approve_call(home, "exec", "always", command="sh scripts/count.sh") == "beside 1, home 1"
    own = home.root / "command-homes/main/skill-homes/tides/.runs"
    assert "Exit code" in await home.use("exec", command=f"echo x >> {own}")
    for tool, more in (("read", {}), ("write", {"content": "x", "append": True})):
        assert (await attempt_call(home, tool, path=str(own), **more)).status == "needs_approval"
        await home.say("/deny")
    assert own.read_text() == "x\n"


@pytest.mark.slow
async def test_what_a_skill_says_to_install_goes_into_its_home(home):
    wheel = put_wheel(home.workspace, "tidectl")
    files = {"scripts/x.py": "import tidectl; tidectl.main()"}
    folder = put_skill(home.root / "skills", "tides", files, hosts=["api.tides.io"], body=f"`pip install {wheel}`")
    assert "# skill: tides" in await approve_call(home, "exec", "always", command="python scripts/x.py")

    await home.use("read", path=f"{folder}/SKILL.md")
    assert "the skill tides" in await home.use("exec", command=f"pip install --no-index {wheel}")
    assert await home.use("exec", command="python scripts/x.py") == "HIGH WATER"
    assert "No module" in await home.use("exec", command="python -c 'import tidectl'")


@pytest.mark.parametrize(
    "above", ["<!-- Generated.\n---\nDo not edit. -->\n", "# Generated\n\n<!-- a --> <!-- b -->\n\n"]
)
def test_comments_may_stand_above_the_frontmatter(above):
    found = skill_file.read((above + skill_text("tides")).encode(), "folder")
    assert found.problem == ""
    assert found.name == "tides"
    assert found.body == "Follow the MOON."
