"""Who may use the web app, and which files it gives out."""

import os
from urllib.parse import urlencode

import httpx2
import pytest
from starlette.routing import Route

from support.gateway_homes import TOKEN
from support.office_files import sample
from support.web_app import logged_in, login_link
from yabby.core.events import NoteAdded
from yabby.gateway.settings_follower import SettingsFollower
from yabby.gateway.web import site
from yabby.shared.halt import HaltSwitch
from yabby.testing import says

ROUTES = [each for each in site.ROUTER.routes if isinstance(each, Route) and each.path != "/login"]
PAGES, CHANGES = ([each.path for each in ROUTES if method in each.methods] for method in ("GET", "POST"))


@pytest.fixture
async def anonymous_client(gateway_home):
    await gateway_home.start()
    async with httpx2.AsyncClient(base_url=gateway_home.http.base_url, trust_env=False) as client:
        yield client


async def test_without_a_login_no_page_shows_anything_and_nothing_can_be_changed(gateway_home, anonymous_client):
    gateway_home.put("MEMORY.md", "locker 7731")
    await gateway_home.ask("locker 7731")
    for path in PAGES:
        answer = await anonymous_client.get(path, params={"path": "MEMORY.md", "session": "fake.default:owner"})
        assert path == path
        assert answer.status_code == 401
        assert "yabby open" in answer.text
        assert "7731" not in answer.text
    assert {(await anonymous_client.post(path, json={})).status_code for path in [*CHANGES, "/api/login"]} == {401}


async def test_a_link_works_once_and_for_ten_minutes(gateway_home, anonymous_client):
    used, late = await login_link(gateway_home), await login_link(gateway_home)
    gateway_home.clock.advance(590)
    await anonymous_client.head(used)  # as a link checker does
    answer = await anonymous_client.get(used)
    assert "httponly" in answer.headers["set-cookie"].lower()
    assert "samesite=lax" in answer.headers["set-cookie"].lower()
    assert (await anonymous_client.get(answer.headers["location"], follow_redirects=True)).status_code == 200
    anonymous_client.cookies.clear()
    assert "has been used" in (await anonymous_client.get(used)).text
    gateway_home.clock.advance(20)
    assert (await anonymous_client.get(late)).status_code == 401
    assert (await anonymous_client.get("/login?code=")).status_code == 401
    assert (await anonymous_client.get("/login?code=猜")).status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Yabby-Proof": ""},
        {"X-Yabby-Proof": "0" * 64},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
async def test_the_cookie_alone_changes_nothing(gateway_home, web_client, headers):
    body = {"id": "12345678", "text": "hello", "halt": True}
    assert {(await web_client.post(path, json=body, headers=headers)).status_code for path in CHANGES} == {403}
    assert gateway_home.model.requests == []
    assert gateway_home.app.services[HaltSwitch].is_on is False


async def test_another_site_may_link_to_a_page_but_not_load_it(gateway_home, web_client):
    gateway_home.put("me.png", "x")
    for dest, status in [("document", 200), ("image", 403), ("iframe", 403), ("script", 403), ("empty", 403)]:
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": dest}
        assert (await web_client.get("/file?path=me.png", headers=headers)).status_code == status


async def test_a_login_does_not_open_the_api_nor_a_webhooks_token_the_app(gateway_home, web_client):
    gateway_home.configure(gateway='hook_token = "example-hook-token-0123456789"')
    assert (await web_client.post("/api/login", json={})).status_code == 401
    assert (await web_client.post("/v1/chat/completions", json={})).status_code == 401
    hook = {"Authorization": "Bearer example-hook-token-0123456789"}
    assert (await gateway_home.http.get("/memory", headers=hook)).status_code == 401


async def test_a_login_outlasts_a_restart_but_not_90_days_and_is_not_stored(gateway_home, web_client):
    await gateway_home.restart()
    web_client.base_url = gateway_home.http.base_url
    assert (await web_client.get("/chat")).status_code == 200
    [cookie] = web_client.cookies.values()
    assert cookie not in gateway_home.everything_stored()
    assert web_client.headers["X-Yabby-Proof"] not in gateway_home.everything_stored()
    gateway_home.clock.advance(90 * 86_400 + 1)
    assert (await web_client.get("/chat")).status_code == 401


@pytest.mark.parametrize(("everywhere", "other_status"), [(False, 200), (True, 401)])
async def test_logging_out(gateway_home, web_client, everywhere, other_status):
    async with logged_in(gateway_home) as other:
        await web_client.post("/logout", json={"everywhere": everywhere})
        assert (await web_client.get("/chat")).status_code == 401
        assert (await other.get("/chat")).status_code == other_status


async def test_a_new_gateway_token_ends_every_login(gateway_home, web_client):
    settings = gateway_home.root / "config.toml"
    settings.write_text(settings.read_text().replace(TOKEN, f"{TOKEN}-new"))
    gateway_home.app.services[SettingsFollower].follow()
    assert (await web_client.get("/chat")).status_code == 401


@pytest.mark.slow
async def test_every_page_has_a_strict_policy_and_odd_input_gets_a_reason(gateway_home, web_client):
    await gateway_home.ask("hello")
    names = "agent session path at before seq call part item n id file from offset since until line days cursor q"
    for path in PAGES:
        for odd in ("-1", "9" * 18, "\0", "<b>字²"):
            for name in names.split():
                query = urlencode({"session": "fake.default:owner", name: odd})
                if path != "/events" or name == "cursor":
                    answer = await web_client.get(f"{path}?{query}")
                    policy = answer.headers["content-security-policy"]
                    assert answer.status_code < 500, (path, query)
                    assert "<b>字" not in answer.text, (path, query)
                    assert "default-src 'none'" in policy
                    assert "unsafe" not in policy


@pytest.mark.parametrize("body", [b"", b"[]", b'{"id": 1e999}', b'{"id": 99999999999999999999}', b'{"id": "\\ud800"}'])
async def test_an_odd_body_gets_a_reason(web_client, body):
    for path in sorted(set(CHANGES) - {"/logout"}):
        answer = await web_client.post(path, content=body)
        assert answer.status_code == 200 or (answer.status_code < 500 and answer.json()["error"]["message"]), path


async def test_only_the_workspaces_plain_files_are_given_out(gateway_home, web_client):
    secret = gateway_home.root / ".env"
    secret.write_text("OTHER=hunter2")
    (gateway_home.workspace / "link.txt").symlink_to(secret)
    (gateway_home.workspace / "up").symlink_to(gateway_home.root)
    os.mkfifo(gateway_home.workspace / "pipe.txt")
    for path in ("../.env", str(secret), "~/home/.env", "link.txt", "up/.env", "up", "pipe.txt", "/etc/passwd"):
        for route in ("/file", "/frame", "/files"):
            assert (await web_client.get(route, params={"path": path})).status_code == 404, (route, path)
        saved = await web_client.post("/files", params={"path": path}, json={"text": "x", "version": "", "base": ""})
        sent = await web_client.post("/chat/send", json={"id": "12345678", "files": [path]})
        assert saved.is_client_error is True, path
        assert sent.status_code == 404, path
    assert secret.read_text() == "OTHER=hunter2"
    assert gateway_home.model.requests == []


@pytest.mark.parametrize(
    ("name", "kind"),
    [("page.html", "application/octet-stream"), ("draw.SVG", "image/svg+xml"), ('报告 "1";.mp4', "video/mp4")],
)
async def test_a_file_is_a_download_that_runs_nothing_and_can_be_sought_in(gateway_home, web_client, name, kind):
    gateway_home.put(name, "<script>alert(1)</script>")
    answer = await web_client.get("/file", params={"path": name}, headers={"Range": "bytes=1-6"})
    assert answer.status_code == 206
    assert answer.text == "script"
    assert answer.headers["content-type"] == kind
    assert answer.headers["content-disposition"].startswith("attachment")
    assert answer.headers["content-security-policy"].startswith("sandbox;")


async def test_the_agents_page_is_not_served_as_a_document_of_its_own(gateway_home, web_client):
    gateway_home.put("page.html", "<h1>Hello</h1>")
    assert (await web_client.get("/frame?path=page.html", headers={"Sec-Fetch-Dest": "document"})).status_code == 403


async def test_an_upload_lands_in_the_inbox_whatever_it_is_called(gateway_home, web_client):
    for name in ("../../SOUL.md", "/etc/x", "a\\b\n.txt", "", "季度 报告.PDF", "长" * 300):
        path = (await web_client.post("/chat/upload", params={"name": name}, content=b"data")).json()["path"]
        assert gateway_home.text(path) == "data"
        assert os.path.dirname(path) == "inbox"


async def test_an_uploaded_heic_photo_reaches_the_model_as_a_picture(gateway_home, web_client):
    uploaded = await web_client.post("/chat/upload", params={"name": "IMG_1.HEIC"}, content=sample("sideways.heic"))
    gateway_home.model.script(says("Red and blue."))
    await web_client.post("/chat/send", json={"id": "12345678", "files": [uploaded.json()["path"]]})
    await gateway_home.run_for(1)
    assert [image.media_type for note in gateway_home.events(NoteAdded) for image in note.images] == ["image/jpeg"]


async def test_a_group_is_not_given_the_owners_files(gateway_home, web_client):
    gateway_home.put("diary.txt", "private")
    await gateway_home.ask("hello all", chat="club", in_group=True, mentioned=True)
    [group] = gateway_home.app.store.event_reader.sessions()
    answer = await web_client.post(
        "/chat/send", params={"session": group.key}, json={"id": "12345678", "files": ["diary.txt"]}
    )
    assert "cannot open your files" in answer.json()["error"]["message"]
