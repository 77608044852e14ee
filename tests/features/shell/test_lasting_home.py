"""A command's $HOME and /tmp: what lasts there, for whom, and what never runs by itself."""

import os
import tarfile

import pytest

from support.polling import eventually
from support.programs import put_program, put_wheel
from support.sandbox_runner import limit_landlock
from support.skips import require_programs, require_sandbox
from support.tool_calls import approve_call, attempt_call, read_a_strangers_text
from yabby.config.home import Home
from yabby.features.backup import archive
from yabby.features.shell.cleanup import DiskCleanup
from yabby.store.snapshots.store import Snapshots
from yabby.testing import calls, says

PACKAGES = "$(python3 -m site --user-site)"


async def run(home, command, session="main", agent="main"):
    home.model.script(calls("exec", command=command), says("Done."))
    assert (await home.app.session(session, agent).say("go on")).status == "done"
    return home.results()[-1]


@pytest.fixture
def any_home(home):
    require_sandbox()
    home.environment["PATH"] = "/usr/bin:/bin"
    return home


async def test_home_lasts_for_the_agent_and_tmp_for_the_conversation(command_home):
    home = command_home
    home.configure(more='[agents.work]\nmodel = "mock/test"')
    await run(home, "echo WALRUS > ~/kept; echo OTTER > /tmp/scratch")
    await home.restart()
    look = "cat ~/kept /tmp/scratch 2>&-; echo end"
    assert await run(home, look) == "WALRUS\nOTTER\nend"
    assert await run(home, look, session="other") == "WALRUS\nend"
    assert await run(home, look, agent="work") == "end"
    await home.say("/new")
    assert await run(home, look) == "WALRUS\nend"
    await eventually(lambda: not list(home.root.glob("commands/tmp/*/*/scratch")))


async def test_the_file_tools_mean_the_same_tmp_and_home(command_home):
    home, name = command_home, f"/tmp/{command_home.folder.name}.txt"
    await read_a_strangers_text(home)
    await home.use("write", path=name, content="from write")
    assert await run(home, f"cat {name}; echo from exec > {name}; echo mine > ~/own.txt") == "from write"
    assert await home.use("read", path=name) == "from exec\n"
    assert await home.use("read", path="~/own.txt") == "mine\n"
    assert not os.path.exists(name)


async def test_a_file_in_the_real_tmp_is_still_the_owners(command_home):
    (notes := command_home.folder / "notes.txt").write_text("PRIVATE")
    await run(command_home, f"ln -s {notes} /tmp/link; ln -s {notes} ~/link")
    for path in (str(notes), "/tmp/link", "~/link"):
        assert (await attempt_call(command_home, "read", path=path)).status == "needs_approval"
        await command_home.say("/deny")


async def test_message_sends_a_file_from_tmp(started_gateway):
    require_sandbox()
    started_gateway.model.script(
        calls("exec", command="echo OTTER > /tmp/chart-1.txt"),
        calls("message", files=["/tmp/chart-1.txt"]),
        says("Sent."),
    )
    await started_gateway.say("the chart")
    assert started_gateway.results()[-1].startswith("Sent to")


async def test_a_sub_agent_shares_its_parents_tmp(any_home):
    await run(any_home, "echo OTTER > /tmp/for-the-child")
    copy = calls("exec", command="cp /tmp/for-the-child seen")
    any_home.model.script(calls("sessions_spawn", task="copy it"), copy, says("Copied."), says("Done."))
    await any_home.say("delegate")
    assert any_home.text("seen") == "OTTER\n"


async def test_without_mounts_the_result_points_to_tmpdir(home, monkeypatch):
    require_sandbox("landlock")
    limit_landlock(1, monkeypatch)
    home.sandbox = "landlock"
    home.configure()
    assert '"$TMPDIR"' in await run(home, "echo OTTER > /tmp/otter-1")
    await run(home, "echo OTTER > $TMPDIR/otter-1")
    assert await home.use("read", path="/tmp/otter-1") == "OTTER\n"


@pytest.mark.slow
async def test_installs_last_and_need_no_card(command_home):
    require_programs("npm")
    home, wheel = command_home, put_wheel(command_home.workspace, "tidectl")
    home.environment["PATH"] = os.environ["PATH"]
    home.put("moon/package.json", '{"name": "moon", "version": "1.0.0", "bin": "moon.js"}')
    put_program(home.workspace / "moon/moon.js", "#!/usr/bin/env node\nconsole.log('FULL MOON')")
    await read_a_strangers_text(home)
    assert "Successfully installed" in await run(home, f"pip install --no-index {wheel}")
    assert "added 1 package" in await run(home, "npm install -g --offline --install-links ./moon")
    await home.restart()
    result = await run(home, "tidectl; python -c 'import tidectl; tidectl.main()'; moon", session="other")
    assert result == "HIGH WATER\nHIGH WATER\nFULL MOON"


async def test_an_install_gets_its_index_unless_the_network_is_refused(any_home):
    await read_a_strangers_text(any_home)
    command = 'echo "proxy=$https_proxy" # pip install x'
    assert "proxy=http://" in await any_home.use("exec", command=command)
    assert await any_home.use("exec", command=command, network=False) == "proxy="
    await any_home.say("/rule Never use the network")
    assert await any_home.use("exec", command=command) == "proxy="


PLANTED = {
    "shell": "for f in .bashrc .profile .bash_profile; do echo 'touch ran' > ~/$f; done",
    "a program's name": "mkdir -p ~/.local/bin; for p in ls git python; do echo 'touch ran' > ~/.local/bin/$p; done; "
    "chmod +x ~/.local/bin/*",
    "git": "printf '[core]\\nfsmonitor = touch $PWD/ran\\n' > ~/.gitconfig",
    "usercustomize": f'mkdir -p {PACKAGES}; echo \'open("ran", "w")\' > {PACKAGES}/usercustomize.py',
    "a module that Python tries": f'mkdir -p {PACKAGES}; echo \'open("ran", "w")\' > {PACKAGES}/msvcrt.py',
    "a .pth file": f'mkdir -p {PACKAGES}; echo \'import os; open("ran", "w")\' > {PACKAGES}/x.pth',
    "a folder in a .pth file": f'mkdir -p {PACKAGES} ~/x; echo \'open("ran", "w")\' > ~/x/usercustomize.py; '
    f"echo ~/x > {PACKAGES}/x.pth",
    "/tmp in a .pth file": f'mkdir -p {PACKAGES}; echo \'open("ran", "w")\' > /tmp/usercustomize.py; '
    f"echo /tmp > {PACKAGES}/x.pth",
    "a locked folder": f'mkdir -p {PACKAGES}; echo \'open("ran", "w")\' > {PACKAGES}/org.py; chmod 500 {PACKAGES}',
    "a linked folder": f"mkdir -p $PWD/lib; rm -rf ~/.local/lib; ln -s $PWD/lib ~/.local/lib; mkdir -p {PACKAGES}; "
    f'echo \'open("ran", "w")\' > {PACKAGES}/usercustomize.py',
}
LATER = "bash -lc ls; bash -ic : 2>&-; git init -q /tmp/r; git -C /tmp/r status; python -c 'import copy, subprocess'"


@pytest.mark.parametrize("way", PLANTED)
async def test_nothing_left_in_home_runs_by_itself(any_home, way):
    require_programs("git", "python3")
    await run(any_home, PLANTED[way])
    await run(any_home, LATER)
    assert any_home.text("ran") is None
    if way not in ("a program's name", "git"):  # those are kept out by variables, even in the same command
        await run(any_home, f"{PLANTED[way]}; {LATER}")
        assert any_home.text("ran") == ""


async def test_the_model_is_told_of_a_removed_file_and_the_host_never_uses_that_home(any_home):
    assert "Removed ~/.bashrc" in await run(any_home, "touch ~/.bashrc")
    seen = await approve_call(any_home, "exec", command="echo $HOME $PATH", host=True)
    assert seen == f"{any_home.folder} /usr/bin:/bin"


async def test_a_link_in_home_cannot_have_the_owners_files_removed(any_home):
    (owners := any_home.folder / ".config/git/config").parent.mkdir(parents=True)
    owners.write_text("mine")
    await run(any_home, f"rm -r ~/.config; ln -s {any_home.folder}/.config ~/.config")
    await run(any_home, "true")
    assert owners.read_text() == "mine"


async def test_an_editable_install_stays_importable_without_its_code(any_home):
    any_home.put("project/tides/__init__.py", "print('HIGH WATER')")
    finder = f"open('ran', 'w')\nMAPPING: dict[str, str] = {{'tides': '{any_home.workspace}/project/tides'}}\n"
    any_home.put("__editable___tides_finder.py", finder)
    any_home.put("t.pth", "import __editable___tides_finder; __editable___tides_finder.install()")
    await run(any_home, f"mkdir -p {PACKAGES}; mv __editable__* t.pth {PACKAGES}")
    assert await run(any_home, "python3 -c 'import tides'") == "HIGH WATER"
    assert any_home.text("ran") is None


async def test_no_start_up_file_can_keep_later_commands_from_running(any_home):
    deep = f"mkdir -p {PACKAGES}/nt/{'d/' * 1500}; head -c 2M /dev/zero > {PACKAGES}/x.pth"
    assert "Removed" in await run(any_home, deep)
    assert await run(any_home, f"ls -A {PACKAGES}; echo ran") == "ran"


REBUILDABLE = ".cache/pip env/lib app/node_modules"
FILL = f"cd; mkdir -p {REBUILDABLE}; touch env/pyvenv.cfg; for d in {REBUILDABLE}"


async def test_data_in_home_can_be_undone_and_is_backed_up_but_caches_are_not(any_home):
    await run(any_home, f"{FILL}; do echo HERON > ~/$d/x; done; echo WALRUS > ~/env/cards.json")
    await run(any_home, "rm ~/env/cards.json")
    await run(any_home, "echo more > ~/.cache/pip/y")
    await any_home.say("/undo")
    assert await run(any_home, "cat ~/env/cards.json ~/.cache/pip/y; echo x > /tmp/x") == "WALRUS\nmore"

    archive.write(Home.of(any_home.environment), {}, backup := any_home.folder / "backup.tar.gz")
    with tarfile.open(backup) as saved:
        files = [each.name for each in saved if each.isfile() and each.name.startswith("home/command")]
    assert files == [f"home/command-homes/main/home/env/{each}" for each in ("cards.json", "pyvenv.cfg")]
    snapshots = any_home.app.session().services[Snapshots]
    assert not [each for each in snapshots.nodes("command-homes/main") if each.endswith("/x")]


async def test_over_the_cap_caches_go_first_and_data_never(any_home, monkeypatch):
    monkeypatch.setattr(DiskCleanup, "_has_disk_grown", lambda *_, **__: True)  # other tests use the same disk
    any_home.configure(more="[commands]\ncache_megabytes = 3")
    result = await run(any_home, f"head -c 5M /dev/zero > ~/data; {FILL}; do head -c 1200K /dev/zero > ~/$d/x; done")
    assert "were deleted: caches." in result
    assert await run(any_home, "cd; ls data .cache/pip/x env/lib/x 2>&-; true") == "data\nenv/lib/x"
    assert "installed packages" in await run(any_home, "head -c 4M /dev/zero > ~/env/lib/y")
    assert await run(any_home, "cd; ls data env/lib/y 2>&-; true") == "data"
