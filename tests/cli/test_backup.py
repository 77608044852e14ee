"""`yabby backup` and `yabby restore`."""

import io
import os
import signal
import tarfile

import pytest

from support.model_apis.base import use
from support.polling import until
from support.skips import require_sandbox


@pytest.mark.slow
def test_a_backup_of_a_working_home_comes_back_whole_and_repeats_nothing(gateway_process):
    require_sandbox()
    gateway_process.configure(
        more=f'[agents.work]\nmodel = "mock/test"\nworkspace = "{gateway_process.folder}/elsewhere"'
    )
    gateway_process.put("笔记/a.md", "kept").chmod(0o640)
    (gateway_process.workspace / "python").symlink_to("/usr/bin/python3")
    os.mkfifo(gateway_process.workspace / "pipe")
    (gateway_process.folder / "elsewhere").mkdir()
    (gateway_process.folder / "elsewhere" / "b").write_text("outside")
    gateway_process.server.script(
        use("write", path="made", content="x"), "Made.", use("exec", command="echo up > up; sleep 300")
    )
    gateway_process.serve()
    gateway_process.run("agent", "-m", "my word is WALRUS")
    gateway_process.telegram.say("work")
    until(lambda: gateway_process.text("up"))
    saved = gateway_process.json("backup", str(gateway_process.folder))["file"]
    assert os.stat(saved).st_mode & 0o777 == 0o600
    assert gateway_process.run("restore", saved).returncode == 1
    gateway_process.process.send_signal(signal.SIGKILL)
    gateway_process.process.wait()
    gateway_process.put("笔记/a.md", "spoiled")

    restored = gateway_process.json("restore", saved)
    assert gateway_process.text("笔记/a.md") == "kept"
    assert (gateway_process.workspace / "笔记/a.md").stat().st_mode & 0o777 == 0o640
    assert os.readlink(gateway_process.workspace / "python") == "/usr/bin/python3"
    assert gateway_process.json("status")["unfinished"] == 0
    assert (gateway_process.root / "restored-workspaces/work/b").read_text() == "outside"
    assert (gateway_process.root / restored["before"] / "workspace/笔记/a.md").read_text() == "spoiled"
    gateway_process.run("agent", "-m", "which?")
    assert "WALRUS" in str(gateway_process.server.requests[-1])
    assert gateway_process.json("undo", "1")["restored"] == ["made"]
    assert gateway_process.run("backup", str(gateway_process.workspace)).returncode == 2


def test_a_restored_home_can_be_backed_up_again_with_its_links_and_its_halt(cli_home):
    cli_home.configure(agent=f'workspace = "{cli_home.folder}/outside"')
    for name in ("outside", "my-skills"):
        (cli_home.folder / name).mkdir()
        (cli_home.folder / name / "a").write_text(name)
    (cli_home.folder / "outside" / "latest.db").symlink_to("a")
    (cli_home.root / "skills").symlink_to(cli_home.folder / "my-skills")
    for name in ("one", "two"):
        cli_home.run("backup", f"{cli_home.folder}/{name}")
        (cli_home.root / "halted").touch()
        assert "halted" in cli_home.run("restore", f"{cli_home.folder}/{name}").stdout
    assert [(cli_home.root / x).read_text() for x in ("skills/a", "restored-workspaces-2/main/latest.db")] == [
        "my-skills",
        "outside",
    ]


@pytest.mark.slow
def test_a_bad_backup_changes_nothing(cli_home):
    def archive(*entries):
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as file:
            for name, link in entries:
                entry = tarfile.TarInfo(name)
                entry.type, entry.linkname = (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
                file.addfile(entry)
        return data.getvalue()

    cli_home.put("a", "kept")
    cli_home.put("noise", os.urandom(100_000))
    cli_home.run("backup", str(path := cli_home.folder / "b.tar.gz"))
    good, mark = path.read_bytes(), ("yabby-backup-1", None)
    for data in (
        good[:-20_000],
        good[:50_000] + bytes([good[50_000] ^ 1]) + good[50_001:],
        b"some notes",
        archive(("home/config.toml", None)),
        archive(mark, ("home/../../../escaped", None)),
        archive(mark, ("home/out", str(cli_home.folder)), ("home/out/escaped", None)),
    ):
        path.write_bytes(data)
        done = cli_home.run("restore", str(path))
        assert done.returncode == 2
        assert "Nothing was changed" in done.stderr
        assert cli_home.text("a") == "kept"
    assert not [*cli_home.folder.rglob("escaped"), *cli_home.root.glob("before*")]
