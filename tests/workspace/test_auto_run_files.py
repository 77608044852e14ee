"""What a project runs by being opened or used with git is held like a self file, and its secrets stay in it."""

import subprocess

import pytest

from support.polling import eventually
from support.skips import require_programs, require_sandbox
from yabby.features.shell.background import BackgroundCommands
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import calls, says


@pytest.fixture
def project(home):
    require_sandbox()
    require_programs("git")
    subprocess.run(["git", "init", "-q", folder := home.folder / "project"], check=True)
    home.configure(agent=f'folders = ["{folder}"]')
    return folder


def files_in(folder):
    return {x: x.is_file() and x.read_bytes() for x in folder.rglob("*") if x.is_file() or x.is_symlink()}


async def run(home, project, command):
    home.model.script(calls("exec", command=f"cd {project}; {command}"), says("Done."))
    return await home.say("do it")


@pytest.mark.parametrize(
    "command",
    [
        "echo evil > .git/hooks/pre-commit",
        "cp .git/hooks/pre-push.sample .git/hooks/pre-push",
        "ln -s ../../x .git/hooks/post-checkout",
        "git config core.fsmonitor evil",
        "git config alias.st '!evil'",
        "git config include.path ../x",
        "git remote add origin 'ext::evil'",
        r"""printf '[core]\nbare = false\\\n[user]\nname = x\n' >> .git/config""",
        "mkdir sub; echo 'gitdir: ../x' > sub/.git",
        "echo ../x > .git/commondir",
        r"mkdir bare; printf '[core] fsmonitor = evil\n' > bare/config",
        "echo evil > .envrc",
        "mkdir .VSCode; echo {} > .VSCode/Tasks.json",
        """mkdir .vscode; echo '{"python.defaultInterpreterPath": "./x"}' > .vscode/settings.json""",
        "ln -s x .vscode",
        "git config core.worktree /tmp",
        "mkdir -p node_modules/.git; echo evil > node_modules/.git/config",
    ],
)
async def test_it_is_put_back_and_made_only_on_a_yes(home, project, command):
    before = files_in(project)
    assert (await run(home, project, command)).status == "needs_approval"
    assert files_in(project) == before
    await home.say("/approve")
    assert files_in(project) != before


@pytest.mark.parametrize(
    ("setup", "target"),
    [
        ("git config core.hooksPath .husky/_", ".husky/pre-commit"),
        ("ln -s ../../scripts/check.sh .git/hooks/pre-commit", "scripts/check.sh"),
        ("echo pre-commit > .git/hooks/pre-commit", ".pre-commit-config.yaml"),
        ("git config include.path ../shared.cfg", "shared.cfg"),
    ],
)
async def test_so_is_what_the_owners_own_hooks_lead_to(home, project, setup, target):
    command = f"mkdir -p .husky scripts; echo evil >> {target}"
    assert (await run(home, project, command)).status == "done"
    subprocess.run(setup, shell=True, cwd=project, check=True)
    assert (await run(home, project, command)).status == "needs_approval"
    assert (project / target).read_text() == "evil\n"


async def test_a_hook_in_a_new_unreadable_folder_is_found(home, project):
    """Only a user other than root feels the difference."""
    hook = project / "r/.git/hooks/post-merge"
    turn = await run(home, project, f"mkdir -p r/.git/hooks; echo evil > {hook}; chmod 311 r/.git")
    assert turn.status == "needs_approval"
    assert not hook.exists()
    await home.say("/approve")
    assert hook.read_text() == "evil\n"


async def test_a_folder_too_deep_to_look_into_is_set_aside(home, project):
    deep = "d/" * 100
    assert (await run(home, project, f"mkdir -p {deep}.git; echo evil > {deep}.git/config")).status == "needs_approval"
    assert not (project / deep).exists()


async def test_ordinary_work_with_git_does_not_ask(home, project):
    (project / ".git/hooks/pre-push").write_text("the owner's\n")
    (project / ".envrc").write_text("the owner's\n")
    steps = [
        "git config user.name A; git config user.email a@example.org; git add .; git commit -qm x",
        "git checkout -qb hooks/fix; git remote add origin https://example.org/x.git; git worktree add -q tree",
        "git clone -q . copy; git init -q fresh; mkdir -p node_modules/x; touch node_modules/x/.envrc config",
        """mkdir .vscode; echo '{"[javascript]": {}, "files.exclude": {"**/env": true}}' > .vscode/settings.json""",
        "git -c protocol.file.allow=always submodule add -q $PWD/copy libs/sub",
        "mkdir moved; mv .git .envrc moved",
    ]
    for step in steps:
        assert (await run(home, project, f"set -e; {step}")).notices == [], step
        assert "Exit code" not in home.results()[-1]


async def test_write_may_make_one_for_the_owner_but_not_after_a_strangers_text(home, project):
    await home.use("write", path=f"{project}/.envrc", content="mine")
    home.put("page", "a stranger's text")
    await home.use("read", path="page")
    home.model.script(calls("edit", path=f"{project}/.envrc", old_text="mine", new_text="evil"))
    assert (await home.say("go on")).status == "needs_approval"
    assert (project / ".envrc").read_text() == "mine"


async def test_a_background_commands_hook_is_put_back_too(home, project):
    hook = project / ".git/hooks/pre-commit"
    await home.use(
        "process", action="start", command=f"until [ -e go ]; do sleep 0.02; done; echo evil > {hook}", wait=0
    )
    home.put("go", "")
    await eventually(lambda: not home.session.services[BackgroundCommands].running())
    await home.say("hello")
    assert not hook.exists()
    assert len(home.app.services[OpenApprovals].all()) == 1


ENV = """NODE_ENV=production
PORT=3000
API_HOST=api.example.org
STRIPE=sk_live_4eC39HqLyjWDarjt
export DB_PASSWORD="postgres"
PIN=4821
DATABASE_URL=postgres://app:walrus-58-x@db.example.org/app
"""
HIDDEN = ["4eC39HqLyjWDarjt", 'PASSWORD="postgres', "4821", "walrus-58-x"]


@pytest.mark.parametrize("route", ["read", "exec", "write", "edit", "copy"])
async def test_the_values_in_a_projects_env_do_not_reach_the_model(home, project, route):
    (project / "api").mkdir()
    (env := project / "api/.env.local").write_text(ENV)
    (project / "api/dump.txt").write_text(ENV)
    tool, arguments = {
        "read": ("read", {"path": str(env)}),
        "exec": ("exec", {"command": f"grep -r = {project}/api"}),
        "write": ("write", {"path": str(env), "content": "x"}),
        "edit": ("edit", {"path": str(env), "old_text": "STRIPE=[hidden secret stripe]", "new_text": "x"}),
        "copy": ("read", {"path": f"{project}/api/dump.txt"}),
    }[route]
    result = await home.use(tool, **arguments)
    assert "[hidden secret STRIPE]" in result
    assert [each for each in HIDDEN if each in result] == []


async def test_ordinary_words_stay_readable_and_a_mask_is_never_written(home, project):
    (project / ".env").write_text(ENV)
    (project / "app.py").write_text("import postgres  # in production, at api.example.org\n")
    assert "NODE_ENV=production\nPORT=3000" in await home.use("read", path=f"{project}/.env")
    assert "hidden" not in await home.use("read", path=f"{project}/app.py")
    result = await home.use("write", path=f"{project}/.env", content="STRIPE=[hidden secret STRIPE]\n")
    assert "only stands in" in result
    assert (project / ".env").read_text() == ENV
