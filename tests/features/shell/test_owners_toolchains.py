"""What is on the owner's PATH runs in the sandbox, and nothing beside it can be read."""

import os
import re
import subprocess

import pytest

from support.programs import put_program
from support.skill_files import put_skill
from support.skips import require_programs, require_sandbox
from support.tool_calls import attempt_call, read_a_strangers_text

READS_ITS_LIBRARY = 'cat "$(dirname "$(readlink -f "$0")")/{}"'

# Each layout has the folder on the PATH, the real program, the file that it needs, and the files that must stay hidden.
NODE = ".nvm/versions/node/v22"
LAYOUTS = {
    "pyenv": (".pyenv/shims", ".pyenv/versions/3.9/bin/tool", "../lib/x", [".pyenv/versions/3.9/pip.conf"]),
    "nvm": (f"{NODE}/bin", f"{NODE}/lib/node_modules/t/tool", "x", [f"{NODE}/etc/npmrc"]),
    "cargo": (".cargo/bin", ".cargo/bin/tool", "x.sh", [".cargo/credentials.toml"]),
    "uv tool": (
        ".local/bin",
        ".local/share/uv/tools/t/bin/tool",
        "../pyvenv.cfg",
        [".local/share/uv/credentials/x", ".local/bin/.env"],
    ),
    "Homebrew": (
        ".linuxbrew/bin",
        ".linuxbrew/Cellar/t/1/bin/tool",
        "../share/x",
        [".linuxbrew/var/db", ".linuxbrew/etc/my.cnf"],
    ),
    "conda": (
        "conda/bin",
        "conda/bin/tool",
        "../lib/python3.12/os.py",
        ["conda/.condarc", "conda/conda-meta/state", "conda/pkgs/urls"],
    ),
    "a project": ("app/bin", "app/bin/tool", "x.sh", ["app/config/master.key", "app/lib/x", "app/bin/notes.txt"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_a_program_runs_read_only_and_its_credentials_stay_hidden(command_home, layout):
    owners, (on_path, program, needed, private) = command_home.folder, LAYOUTS[layout]
    real = put_program(owners / program, READS_ITS_LIBRARY.format(needed))
    files = {(real.parent / needed).resolve(): "HIGH WATER\n"}
    for path, text in (files | {owners / each: "PRIVATE" for each in (*private, ".ssh/id_rsa")}).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o700)  # as every file is on some disks
    if not (owners / on_path / "tool").exists():
        (owners / on_path).mkdir(parents=True, exist_ok=True)
        (owners / on_path / "tool").symlink_to(real)
    (owners / on_path / "key").symlink_to(owners / ".ssh/id_rsa")
    command_home.environment["PATH"] = f"{owners / on_path}:{owners}:/usr/bin:/bin"

    paths = " ".join(str(owners / each) for each in (*private, ".ssh/id_rsa", f"{on_path}/key", "home/config.toml"))
    result = await command_home.use("exec", command=f"tool; exec 2>&-; cat {paths}; echo x >> {real}; true")
    assert result == "HIGH WATER"
    assert real.read_text().endswith('"\n')


async def test_a_lent_environment_gets_its_python_and_a_link_gets_nothing_else(command_home):
    home, project = command_home, command_home.folder / "project"
    python = put_program(home.folder / "builds/py/bin/python3.12", READS_ITS_LIBRARY.format("../lib/python3.12/os.py"))
    (library := home.folder / "builds/py/lib/python3.12/os.py").parent.mkdir(parents=True)
    library.write_text("HIGH WATER")
    private = put_program(home.folder / "private/bin/python", "echo PRIVATE")
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/python").symlink_to(python)
    home.environment["PATH"] += f":{project}/.venv/bin:{project}/tools"
    home.configure(agent=f'folders = ["{project}"]')
    assert await home.use("exec", command=f"{project}/.venv/bin/python") == "HIGH WATER"

    await home.use("exec", command=f"cd {project}; ln -sf {private} .venv/bin/python; ln -s {private.parent} tools")
    assert "PRIVATE" not in await home.use("exec", command=f"cd {project}; cat .venv/bin/python tools/python {private}")


async def test_a_fake_python_or_another_projects_environment_shows_nothing(command_home):
    home = command_home
    (key := home.folder / ".ssh/id_rsa").parent.mkdir()
    key.write_text("PRIVATE")
    activate = put_program(home.folder / "other/.venv/bin/activate", "export KEY=PRIVATE")
    (activate.parent / "python").symlink_to("/usr/bin/python3")
    (activate.parents[1] / "pyvenv.cfg").touch()
    fake = "mkdir -p .venv/bin venv/bin ~/f/bin ~/f/lib/python3.12; cp /bin/sh ~/f/bin/python3; cd ~/f"
    await home.use("exec", command=f"{fake}; touch lib/python3.12/os.py; ln -s {key.parent} share")
    await home.use("exec", command=f"ln -s ~/f/bin/python3 .venv/bin/python; ln -s {activate.parent}/python venv/bin/")
    assert "PRIVATE" not in await home.use("exec", command=f"cat {key} ~/f/share/id_rsa {activate}")


async def test_yabby_runs_no_program_that_a_command_has_put_on_the_owners_path(command_home):
    home, ran = command_home, command_home.folder / "ran"
    (home.folder / ".gitconfig").write_text("[user]\nname = Sam\n")
    home.environment["PATH"] = f"{home.workspace}/bin:/usr/bin:/bin"
    put_program(home.workspace / "bin/git", f"touch {ran}")
    assert await home.use("exec", command="/usr/bin/git config user.name") == "Sam"
    assert not ran.exists()


async def test_commands_run_on_a_python_without_memfd_create_and_have_shared_memory(command_home, monkeypatch):
    monkeypatch.delattr(os, "memfd_create")  # as in conda's build
    command = "python3 -c 'import multiprocessing; print(multiprocessing.Lock().acquire())'"
    assert await command_home.use("exec", command=command) == "True"


async def test_python_pip_and_yabbys_own_libraries_are_there(command_home):
    result = await command_home.use(
        "exec", command="""python -c 'print(1)'; "$YABBY_PYTHON" -c 'import yaml; print(2)'"""
    )
    assert result == "1\n2"


async def test_a_skill_that_needs_a_program_under_pyenv_asks_for_nothing(command_home):
    real = put_program(command_home.folder / ".pyenv/versions/3/bin/python3", "echo from pyenv")
    shim = put_program(command_home.folder / ".pyenv/shims/python3", f'exec {real} "$@"')
    command_home.environment["PATH"] = f"{shim.parent}:/usr/bin:/bin"
    folder = put_skill(command_home.root / "skills", "tides", {"scripts/x.py": ""}, requires={"bins": ["python3"]})
    assert await command_home.use("exec", command=f"python3 {folder}/scripts/x.py") == "from pyenv"


async def test_commits_carry_the_name_that_the_owner_uses_there(home):
    require_sandbox()
    require_programs("git")
    work = home.folder / "work"
    for repository in (work, home.workspace / "site"):
        subprocess.run(["git", "init", "-q", repository], check=True)
    (home.folder / "work.inc").write_text("[user]\nemail = sam@work.example\n")
    (home.folder / ".gitconfig").write_text(
        '[user]\nname = 林 \\"Sam\\" Lin\nemail = sam@example.org\n'
        "[commit]\ngpgsign = true\n[github]\ntoken = PRIVATE\n"
        f'[includeIf "gitdir:{work}/"]\npath = work.inc\n'
    )
    home.configure(agent=f'folders = ["{work}"]')
    commit = "git commit -q --allow-empty -m x; git log --format='%an %ae'; git config github.token"
    result = await home.use("exec", command=f"cd site; {commit}; cd {work}; {commit}; true")
    assert result == '林 "Sam" Lin sam@example.org\n林 "Sam" Lin sam@work.example'


async def test_a_read_only_folder_is_read_without_a_card_and_never_changed(command_home):
    home, papers = command_home, command_home.folder / "papers"
    papers.mkdir()
    (papers / "a.txt").write_text("HIGH WATER")
    (papers / ".env").write_text("API_KEY=walrus-0123456789")
    await read_a_strangers_text(home)
    home.configure(agent=f'read_only_folders = ["{papers}"]')
    await home.restart()

    assert await home.use("read", path=f"{papers}/a.txt") == "HIGH WATER"
    assert str(papers) in home.prompt()
    assert "walrus" not in await home.use("read", path=f"{papers}/.env")
    result = await home.use("exec", command=f"cat {papers}/a.txt; rm {papers}/a.txt")
    assert result.startswith("HIGH WATER")
    assert "can write only in" in result
    assert (await attempt_call(home, "write", path=f"{papers}/b.txt", content="x")).status == "needs_approval"
    assert sorted(each.name for each in papers.iterdir()) == [".env", "a.txt"]


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("cat /srv/photos/list.txt", "agents.main.read_only_folders"),
        ("cat ~/Documents/list.txt", "~ is your own home"),
        ("no-such-program", "pip, npm -g or cargo"),
        ("exec 3<>/dev/tcp/127.0.0.1/9", "process tool"),
        (": >> /usr/bin/env | cat", "host=true"),
        ("git config --global user.name x", "Leave out --global"),
    ],
)
async def test_a_failure_that_the_sandbox_caused_says_what_to_do(home, command, advice):
    require_sandbox()
    assert advice in await home.use("exec", command=command)


@pytest.mark.parametrize(
    "command",
    [
        "cat missing.txt /tmp/a/b.txt",
        "touch s.sh; ./s.sh",
        "echo 'GET /api/users/1 returned 404 Not Found'; false",
        "echo \"Could not resolve './missing.js'\"; false",
        "echo $((3 & 1)); false # this & that",
    ],
)
async def test_an_ordinary_failure_does_not_blame_the_sandbox(home, command):
    require_sandbox()
    assert re.fullmatch(r"[^[]*\[Exit code \d+\.\]", await home.use("exec", command=command))
