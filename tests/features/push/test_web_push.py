"""Web Push reaches an owner who has no tab open, once, and nobody else."""

import json
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from support.fake_models import HeldReply
from support.gateway_homes import TOKEN
from support.polling import soon
from support.servers.push_service import FakePushService
from support.web_app import logged_in, login_link, read, say, send, texts
from yabby.core.notices import Notice
from yabby.features.push import sender
from yabby.features.push.sender import PushSender
from yabby.shared.notifier import Notifier
from yabby.shared.push_subscriptions import PushSubscriptions
from yabby.testing import calls, says
from yabby.ui.web import feed
from yabby.ui.web.feed import Feed


@pytest.fixture
def service(serve, monkeypatch):
    monkeypatch.setattr(sender, "PAUSE_SECONDS", 0.01)
    return serve(FakePushService())


@pytest.fixture
async def phone(gateway_home, service):
    """A browser that has turned notifications on, in a home without a chat app."""
    gateway_home.use_no_chat_app()
    await gateway_home.start()
    async with logged_in(gateway_home) as client:
        await service.subscribe(client)
        yield client


async def settled(home, seconds=0):
    await home.advance_clock(seconds)
    await soon(lambda: not home.app.services[PushSender].tasks)


@asynccontextmanager
async def open_tab(home, client, **query):
    async with client.stream("GET", "/events", params={"tab": "one", **query}):
        await soon(lambda: home.app.services[Feed].tabs)
        yield
    await soon(lambda: not home.app.services[Feed].tabs)


async def remind(home, text="喝水 and stretch", session="web:0a1b2c3d"):
    home.model.script(calls("cron", action="add", name="drink", at="5m", say=text), says("Set."))
    await home.say("Remind me in five minutes", session)


async def test_a_reminder_is_pushed_encrypted_and_only_once(gateway_home, phone, service):
    await remind(gateway_home)
    await settled(gateway_home, 300)
    [push] = service.pushes
    assert push["text"] == "喝水 and stretch"
    assert push["title"] == "Remind me in five minutes"
    assert push["address"] == "/chat?session=web:0a1b2c3d"
    assert push["count"] == 1
    assert b"stretch" not in service.bodies[0]
    await gateway_home.restart()
    await settled(gateway_home, 300)
    assert len(service.pushes) == 1


async def test_an_open_card_is_pushed_and_so_is_an_answer_that_the_owner_did_not_wait_for(gateway_home, phone, service):
    gateway_home.configure(more='[approvals]\nalways = ["write"]')
    gateway_home.model.script(calls("write", path="a.txt", content="x"), says("It is **written**."))
    await send(phone, "write it")
    await soon(lambda: service.pushes)
    assert service.texts[0].startswith("May I write this? a.txt")
    card = (await read(phone, "/activity")).css_first(".approval [name=id]").attributes["value"]
    await phone.post("/approvals", json={"id": card, "answer": "once"})
    await soon(lambda: len(service.pushes) == 2)
    assert service.texts[1] == "It is written."


async def test_a_tab_in_use_holds_the_push_and_input_there_ends_it(gateway_home, phone, service):
    await remind(gateway_home)
    async with open_tab(gateway_home, phone):
        await settled(gateway_home, 300)
        await phone.post("/presence", json={"tab": "one"})
    await settled(gateway_home)
    assert service.pushes == []


async def test_a_tab_that_is_closed_or_left_without_input_holds_nothing(gateway_home, phone, service, monkeypatch):
    await remind(gateway_home, "first")
    async with open_tab(gateway_home, phone):
        await settled(gateway_home, 300)
        assert service.pushes == []
    await soon(lambda: service.texts == ["first"])
    await remind(gateway_home, "second")
    monkeypatch.setattr(feed, "ATTENDED_SECONDS", 0.3)
    async with open_tab(gateway_home, phone):
        await settled(gateway_home, 300)
        await soon(lambda: service.texts == ["first", "second"])


async def test_a_chat_that_is_left_open_on_an_unattended_screen_is_not_read(gateway_home, phone, service):
    await remind(gateway_home, session="main")
    async with open_tab(gateway_home, phone, cursor="0.0", idle=3600):
        await settled(gateway_home, 300)
        assert len(service.pushes) == 1
        await phone.post("/presence", json={"tab": "one"})
        await soon(lambda: not gateway_home.app.store.unread.counts())


@pytest.mark.parametrize("status", [429, 503])
async def test_a_push_that_fails_is_shown_in_settings_and_tried_again(gateway_home, phone, service, status):
    service.statuses = [status]
    await remind(gateway_home)
    await settled(gateway_home, 300)
    assert f"refused it (error {status})" in texts(await read(phone, "/settings"), "#push .bad")[0]
    await settled(gateway_home, 1)
    assert service.attempts == 1
    assert gateway_home.gateway.ticker.seconds_to_sleep() <= 10
    await settled(gateway_home, 10)
    assert service.texts == ["喝水 and stretch"]
    assert texts(await read(phone, "/settings"), "#push .bad") == []


async def test_a_push_that_was_owed_at_a_restart_is_sent_after_it(gateway_home, phone, service):
    service.statuses = [500]
    await remind(gateway_home)
    await settled(gateway_home, 300)
    await gateway_home.restart()
    await soon(lambda: service.pushes)


async def test_of_many_messages_the_newest_are_pushed_with_the_number_of_the_others(gateway_home, phone, service):
    for number in range(8):
        gateway_home.app.services[Notifier].send(Notice.of(f"{number} " + "长" * 5000))
    await settled(gateway_home)
    assert service.texts[0] == "3 earlier messages are unread."
    assert [each[0] for each in service.texts[1:]] == ["3", "4", "5", "6", "7"]


@pytest.mark.parametrize("end", ["gone", "log out", "turn off", "new token"])
async def test_a_subscription_ends_with_its_login_or_at_the_browsers_wish(gateway_home, phone, service, end):
    await remind(gateway_home)
    if end == "gone":
        service.statuses = [410]
    elif end == "new token":
        settings = gateway_home.root / "config.toml"
        settings.write_text(settings.read_text().replace(TOKEN, f"{TOKEN}-new"))
    else:
        await phone.post("/logout" if end == "log out" else "/push/unsubscribe", json={})
    await settled(gateway_home, 300)
    assert service.pushes == []
    assert PushSubscriptions(gateway_home.app.config.home).all() == ()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"endpoint": "http://push.example/a"}, "must start with https"),
        ({"endpoint": "file:///etc/passwd"}, "must start with https"),
        ({"keys": {"p256dh": "AAAA", "auth": "AAAA"}}, "keys for notifications cannot be used"),
    ],
)
async def test_a_subscription_that_cannot_be_used_is_refused(phone, service, change, cause):
    answer = await phone.post("/push/subscribe", json=service.subscription | change)
    assert cause in answer.json()["error"]["message"]
    assert (await phone.post("/push/test")).json()["ok"]
    assert service.texts == ["Notifications reach this device."]


async def test_what_was_asked_for_in_a_chat_app_is_left_to_that_app(gateway_home, web_client, service):
    await service.subscribe(web_client)
    gateway_home.model.script(calls("cron", action="add", name="a", at="5m", say="from the app"), says("Set."))
    await gateway_home.ask("remind me")
    await remind(gateway_home, "from the web")
    await settled(gateway_home, 300)
    assert service.texts == ["from the web"]
    assert gateway_home.channel.shown()[-2:] == ["from the app", "from the web"]


async def test_a_push_counts_as_the_owners_channel_for_the_message_tool_and_for_alerts(gateway_home, phone, service):
    gateway_home.put("tides.csv", "high,low")
    gateway_home.job(name="Tides", at="1m", message="send the tides")
    gateway_home.model.script(calls("message", text="High at six.", files=["tides.csv"]), says("NO_REPLY"))
    await settled(gateway_home, 60)
    assert service.texts == ["High at six. tides.csv"]
    assert texts(await read(phone, "/chat"), ".is-report .prose a") == ["tides.csv"]
    gateway_home.app.services[Notifier].alert(Notice("The disk is full."))
    await soon(lambda: service.texts[-1] == "The disk is full.")


BROWSERS_PUSH_SERVICE = """
    window.asked = 0;
    const ask = Notification.requestPermission;
    const permission = Object.getOwnPropertyDescriptor(Notification, "permission");
    Notification.requestPermission = () => (window.asked++, (localStorage.asked = 1), ask.call(Notification));
    const get = () => (localStorage.asked ? permission.get() : "default");
    Object.defineProperty(Notification, "permission", { get });
    const subscription = { ...SUBSCRIPTION, toJSON: () => (SUBSCRIPTION), unsubscribe: async () => {} };
    PushManager.prototype.getSubscription = async () => localStorage.serverKey && subscription;
    PushManager.prototype.subscribe = async (x) => ((localStorage.serverKey = x.applicationServerKey), subscription);
"""


@pytest.mark.slow
async def test_the_browser_is_asked_at_the_first_reminder_and_shows_the_push(gateway_home, owner_browser, service):
    """Chromium's own push service is on the internet, so its part is played here. The service worker is real."""
    gateway_home.use_no_chat_app()
    page = await owner_browser.open(permissions=["notifications"])
    await page.context.add_init_script(BROWSERS_PUSH_SERVICE.replace("SUBSCRIPTION", json.dumps(service.subscription)))
    await page.reload()
    await say(page, "hello")
    await expect(page.locator(".is-reply")).to_have_count(1)
    await expect(page.locator("#push-offer")).to_have_count(0)
    gateway_home.model.script(calls("cron", action="add", name="tea", at="5m", say="Tea"), says("Set."))
    await say(page, "remind me")
    await expect(page.locator("#push-offer")).to_be_visible()
    assert await page.evaluate("asked") == 0
    await page.get_by_role("button", name="Turn on notifications").click()
    await expect(page.locator("#push-offer")).to_have_count(0)
    service.server_key = await page.evaluate("localStorage.serverKey")

    devtools, registrations = await page.context.new_cdp_session(page), []
    devtools.on("ServiceWorker.workerRegistrationUpdated", lambda each: registrations.extend(each["registrations"]))
    await page.goto("/static/yabby.svg")  # on the app's origin, and no tab of the app
    await devtools.send("ServiceWorker.enable")
    await settled(gateway_home, 300)
    await soon(lambda: service.pushes and registrations)
    origin, registration = str(gateway_home.http.base_url), registrations[0]["registrationId"]
    push = {"origin": origin, "registrationId": registration, "data": json.dumps(service.pushes[-1])}
    shown = (
        "navigator.serviceWorker.ready.then((each) => each.getNotifications()).then((all) => all.map((x) => x.body))"
    )
    for _ in range(20):  # a look while a notification is being shown can miss it for good, and a repeat replaces it
        await devtools.send("ServiceWorker.deliverPushMessage", push)
        await page.wait_for_timeout(250)
        if bodies := await page.evaluate(shown):
            break
    assert bodies == ["Tea"]


@pytest.mark.slow
async def test_chromium_finds_the_app_installable_and_a_pasted_link_logs_it_in(gateway_home, owner_browser):
    page = await owner_browser.open()
    devtools = await page.context.new_cdp_session(page)
    manifest = await devtools.send("Page.getAppManifest")
    assert manifest["errors"] == []
    assert json.loads(manifest["data"])["display"] == "standalone"
    problems = (await devtools.send("Page.getInstallabilityErrors"))["installabilityErrors"]
    assert {each["errorId"] for each in problems} <= {"in-incognito"}  # as every context of Playwright's is
    await page.context.clear_cookies()  # an app on an iPhone's home screen has storage of its own
    await page.goto("/")
    await page.get_by_label("Or paste the link here").fill(f" {await login_link(gateway_home)}")
    await page.keyboard.press("Enter")
    await expect(page.locator("h1")).to_have_text("Main chat")


async def test_what_is_asked_from_the_web_in_a_chat_apps_session_is_pushed(gateway_home, web_client, service):
    gateway_home.configure(more='[approvals]\nalways = ["write"]')
    await service.subscribe(web_client)
    await gateway_home.ask("hello")
    [session] = gateway_home.app.store.sessions()
    gateway_home.model.script(calls("write", path="a.txt", content="x"), says("Written."))
    await send(web_client, "write it", session.key)
    await soon(lambda: service.pushes)
    await send(web_client, "/approve", session.key)
    await soon(lambda: len(service.pushes) == 2)
    assert service.texts[0].startswith("May I write this? a.txt")
    assert service.texts[1] == "Written."
    gateway_home.model.script(calls("write", path="b.txt", content="x"))
    assert "b.txt" in (await gateway_home.ask("and another"))[0]
    await settled(gateway_home)
    assert len(service.pushes) == 2


async def test_the_answer_of_a_turn_that_a_restart_has_resumed_is_pushed(gateway_home, phone, service):
    gateway_home.model.script(held := HeldReply(says("Never.")), says("Here it is."))
    await send(phone, "look it up")
    await held.reached.wait()
    await gateway_home.restart()
    await soon(lambda: service.texts == ["Here it is."])
