"""Built, and installed away from the checkout with no extras, yabby does its job."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
import tomllib
import zipfile
from pathlib import Path
from urllib.parse import urljoin

import httpx2
import pytest

from support import homes
from support.gateway_homes import gateway_table
from support.model_apis.base import use
from support.paths import ROOT
from support.polling import until
from support.skips import require_sandbox
from yabby import __version__, extras
from yabby.app.remote import Remote
from yabby.config.home import Home
from yabby.features.manual.pages import PARTS
from yabby.ui.web.assets import VERSIONED

pytestmark = pytest.mark.slow

UV = shutil.which("uv") or str(ROOT / ".tools/bin/uv")  # not scripts/uv, which is tied to the checkout's environment
PAGES = ["/", "/sessions", "/activity", "/memory", "/schedule", "/usage", "/settings"]


def run(*command, cwd):
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "PYTHONPATH") and not re.match("GIT_(?!SSL)", name)
    }
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tracked():
    return [each for each in run("git", "ls-files", "-z", cwd=ROOT).split("\0") if (ROOT / each).is_file()]


@pytest.fixture(scope="module")
def clone(tmp_path_factory, tracked):
    """A repository of the files as they are now, with a user's own lying about in it."""
    folder = tmp_path_factory.mktemp("clone")
    new = run("git", "ls-files", "-z", "--others", "--exclude-standard", "src", cwd=ROOT).split("\0")
    for name in filter(None, [*tracked, *new]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "--force", "."], ["commit", "--message", "All of it"]):
        run(*git, *arguments, cwd=folder)
    for name in (".env", "yabby-20270301-090000.tar.gz"):
        (folder / name).write_text("private")
    return folder


@pytest.fixture(scope="module")
def built(tmp_path_factory, clone):
    """The wheel is built from the sdist."""
    folder = tmp_path_factory.mktemp("built")
    run(UV, "build", "--python", os.path.realpath(ROOT / ".venv/bin/python"), "--out-dir", folder, cwd=clone)
    return folder / f"yabby-{__version__}-py3-none-any.whl", folder / f"yabby-{__version__}.tar.gz"


@pytest.fixture(scope="module", params=["wheel", "git"])
def prefix(request, tmp_path_factory, clone):
    """The wheel gets the newest libraries, as a user's does, and the git URL those of the lock file."""
    folder = tmp_path_factory.mktemp("an install")
    run(UV, "venv", "--python", os.path.realpath(ROOT / ".venv/bin/python"), "venv", cwd=folder)
    if request.param == "wheel":
        wanted = [request.getfixturevalue("built")[0]]
    else:
        locked = run(UV, "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", cwd=clone)
        (folder / "locked.txt").write_text(locked)
        wanted = [f"git+{clone.as_uri()}", "--constraint", "locked.txt"]
    run(UV, "pip", "install", "--python", "venv", *wanted, cwd=folder)
    yield folder / "venv"
    shutil.rmtree(folder)


@pytest.fixture
def installed(cli_home, prefix, monkeypatch):
    monkeypatch.setattr(homes, "YABBY", str(prefix / "bin/yabby"))
    monkeypatch.chdir(cli_home.folder)
    cli_home.environment["PATH"] = os.defpath
    return cli_home


def test_the_wheel_has_every_file_of_the_package_and_no_other(built, clone):
    with zipfile.ZipFile(built[0]) as wheel:
        names = {each for each in wheel.namelist() if ".dist-info/" not in each}
        assert f"yabby-{__version__}.dist-info/licenses/LICENSE" in wheel.namelist()
    pages = run("git", "ls-files", *(f"docs/{each}" for each in PARTS), cwd=clone).splitlines()
    manual = {f"yabby/features/manual/{each}" for each in pages}
    assert names == {*run("git", "ls-files", "yabby", cwd=clone / "src").splitlines(), *manual}
    assert {Path(each).suffix for each in names} >= {".md", ".html", ".js", ".css", ".po", ".json", ".sh", ".typed"}


def test_the_sdist_has_the_project_and_nothing_that_lay_beside_it(built, clone):
    with tarfile.open(built[1]) as sdist:
        names = {each.partition("/")[2] for each in sdist.getnames()}
    kept = set(run("git", "ls-files", "-z", cwd=clone).split("\0"))
    assert names - kept == {"PKG-INFO"}
    assert names >= {"LICENSE", "README.md", "run", "test", "uv.lock", *(each for each in kept if "/" in each)}
    assert built[1].stat().st_size < 10_000_000


def test_it_runs_from_its_own_copy_with_no_extra_and_no_tool_for_development(prefix):
    others = [x[-1] for x in extras.MODULES.values()] + ["pytest", "hypothesis", "mypy"]
    code = f"import importlib.util as u; print(u.find_spec('yabby').origin); print(any(map(u.find_spec, {others})))"
    origin, has_others = run(prefix / "bin/python", "-c", code, cwd=prefix).splitlines()
    assert Path(origin).is_relative_to(prefix)
    assert has_others == "False"


def test_it_answers_the_question_and_runs_a_bundled_skills_script(installed):
    require_sandbox()
    script = Path(installed.json("skills", "show", "make-video")["path"]).with_name("scripts") / "video.py"
    installed.put("question.txt", "What is the capital of France?")
    installed.put("videos/sea/script.md", "# The sea\n> It glows.\n")
    installed.server.script(
        use("read", path="question.txt"),
        use("write", path="answer.txt", content="Paris"),
        use("exec", command=f"python3 {shlex.quote(str(script))} videos/sea"),
        "Done.",
    )
    done = installed.run("agent", "-m", "Read question.txt and write the answer to answer.txt")
    assert done.returncode == 0
    assert done.stdout == "Done.\n"
    assert installed.text("answer.txt") == "Paris"
    assert "What is the capital of France?" in json.dumps(installed.server.requests[1])
    assert installed.text("SOUL.md") == (ROOT / "src/yabby/workspace/templates/SOUL.md").read_text()
    assert any("The sea" in each.read_text() for each in installed.workspace.glob("videos/sea/**/*.html"))


def test_it_has_its_manual(installed):
    installed.server.script(use("manual", query="晚上别打扰我"), "Like this.")
    assert installed.run("agent", "-m", "How?").returncode == 0
    assert "active_hours" in installed.server.requests[-1]["messages"][-1]["content"]


def test_it_serves_the_web_app(installed):
    installed.configure(more=gateway_table())
    process = installed.start("gateway")
    until(lambda: Remote.find(Home(installed.root, installed.root)) or process.poll() is not None)
    assert process.poll() is None, process.stderr.read()
    link = installed.json("open")["url"]

    with httpx2.Client(base_url=urljoin(link, "/"), trust_env=False, follow_redirects=True, timeout=60) as client:
        assert client.get("/").status_code == 401
        opened = client.get(link)
        assert 'id="composer"' in opened.text
        client.headers["X-Yabby-Proof"] = opened.history[0].headers["location"].partition("proof=")[2]
        assert "记忆" in client.get("/", headers={"Accept-Language": "zh-CN"}).text
        waiting, seen = [*PAGES, "/files?agent=main&path=SOUL.md&edit=1"], set()
        for path in waiting:
            answer = client.get(path)
            assert answer.status_code == 200
            named = re.findall(r'"(/static/[\w./-]+|\./\w+\.js)"', answer.text)
            waiting += (new := {urljoin(path, each) for each in named} - seen)
            seen |= new
    unversioned = {each.replace(VERSIONED, "/static") for each in seen}
    assert unversioned == {f"/static/{each.name}" for each in (ROOT / "src/yabby/ui/web/static").iterdir()}


def test_what_it_would_run_names_its_own_python_and_never_yabby_as_a_package(installed, prefix):
    python = str(prefix / "bin/python")
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["slack"]
    (programs := installed.folder / "bin").mkdir()
    (programs / "uv").symlink_to(UV)
    installed.environment["PATH"] = str(programs)
    line = shlex.split(installed.run("install", "slack", "--dry-run").stdout)
    assert line == [str(programs / "uv"), "pip", "install", "--python", python, *wanted]
    assert python in installed.run("service", "install", "--print").stdout
    assert [each for each in installed.json("doctor", "--offline") if each["level"] == "problem"] == []

    installed.environment["PATH"] = str(installed.folder)  # as after `uv tool install` by a uv that is not on it
    line = shlex.split(installed.run("install", "slack", "--dry-run").stdout)
    assert line == [python, "-m", "pip", "install", *wanted]
