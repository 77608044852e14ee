"""A reminder that its chat app will not take goes another way or waits, and is never lost in silence."""

import pytest

from support.chat_accounts import ask, chat_app_class_of, settled, state_of
from support.gateway_homes import FAKE, SteppedClock
from support.polling import soon
from support.servers.push_service import FakePushService
from support.web_app import logged_in
from yabby.channels import Rejected, RetryLater
from yabby.core.values import Label
from yabby.features.push import sender
from yabby.features.push.sender import PushSender
from yabby.testing import calls, says

LATE = "⏳ This is late: it has waited since"
TITLES = {"wechat": "WeChat", "qq": "QQ"}


@pytest.fixture(params=["wechat", "qq"])
def chat_app_class(request):
    return chat_app_class_of(request.param)


only_wechat = pytest.mark.parametrize("chat_app_class", ["wechat"], indirect=True)


@pytest.fixture
async def service(gateway_home, chat_app, serve, monkeypatch):
    """The push service of a browser that has turned notifications on."""
    monkeypatch.setattr(sender, "PAUSE_SECONDS", 0.01)
    service = serve(FakePushService())
    async with logged_in(gateway_home) as client:
        await service.subscribe(client)
    return service


@pytest.fixture
async def second_wechat(gateway_home, chat_app):
    await (app := chat_app_class_of("wechat")(gateway_home, 2)).start()
    yield app
    await gateway_home.close()
    await app.close()


def add_another_app(home, table=FAKE):
    home.table += table
    home.configure()
    home.gateway.ticker.tick()


def is_held(home, count=1):
    return f"are held: {count}." in "".join(home.gateway.status()["warnings"])


def pass_time(home, seconds):
    home.clock.advance(seconds)
    home.gateway.ticker.tick()


async def remind(chat_app, text="Take the pills.", when="in 30 hours", **how):
    """Have a reminder made in the chat, and return all that the chat shows in answer."""
    chat_app.gateway_home.model.script(calls("remind", text=text, when=when), says("Set."))
    return "\n".join(each.text for each in await ask(chat_app, f"remind me {when}", **how))


async def let_it_come_due(chat_app):
    chat_app.close_reply_window()
    pass_time(chat_app.gateway_home, 30 * 3_600)


async def test_it_is_held_across_a_restart_and_comes_with_the_next_message_marked_late(gateway_home, chat_app):
    assert "Then this waits for your next message. To have it on time, add" in await remind(chat_app)
    await let_it_come_due(chat_app)
    await soon(lambda: is_held(gateway_home))
    await gateway_home.restart()
    await soon(lambda: is_held(gateway_home))
    *_, reminder, answer = await ask(chat_app, "good morning")
    assert reminder.text.startswith(LATE)
    assert reminder.text.endswith("\nTake the pills.")
    assert answer.text == "OK."
    assert sum(each.endswith("\nTake the pills.") for each in chat_app.shown()) == 1
    assert not is_held(gateway_home)


async def test_it_goes_to_the_owners_other_chat_app_and_comes_only_once(gateway_home, chat_app):
    add_another_app(gateway_home)
    assert "Then this goes to Fake instead." in await remind(chat_app)
    await let_it_come_due(chat_app)
    await soon(gateway_home.channel.shown)
    await settled(chat_app)
    assert gateway_home.channel.shown() == [
        f"↪ {TITLES[chat_app.kind]} would not take this, so it comes here.\nTake the pills."
    ]
    assert [each.text for each in await ask(chat_app, "good morning")] == ["OK."]


async def test_it_is_pushed_once_and_still_comes_in_the_chat(gateway_home, chat_app, service):
    assert "Then the web app notifies you" in await remind(chat_app)
    await let_it_come_due(chat_app)
    await soon(lambda: service.texts)
    await soon(lambda: not gateway_home.app.services[PushSender].tasks)
    await gateway_home.restart()
    await soon(lambda: is_held(gateway_home))
    assert (await ask(chat_app, "good morning"))[-2].text.startswith(LATE)
    await soon(lambda: not gateway_home.app.services[PushSender].tasks)
    assert service.texts == ["Take the pills."]


@only_wechat
async def test_a_reminder_that_waits_in_the_conversation_goes_another_way_too(gateway_home, chat_app):
    add_another_app(gateway_home)
    gateway_home.model.script(says("I will remind you in 20 minutes to take the pills."))
    await ask(chat_app, "Remind me in 20 minutes to take the pills")
    chat_app.close_reply_window()
    gateway_home.model.script(says("Time for the pills."))
    pass_time(gateway_home, 20 * 60)
    await soon(lambda: "pills" in "".join(gateway_home.channel.shown()))


@only_wechat
async def test_what_a_job_sends_with_the_message_tool_goes_another_way_too(gateway_home, chat_app):
    add_another_app(gateway_home)
    gateway_home.put("report.pdf", b"%PDF")
    gateway_home.model.script(calls("message", text="The report:", files=["report.pdf"]), says("NO_REPLY"))
    gateway_home.job(name="report", at="1m", message="Send the report.")
    await gateway_home.advance_clock(61)
    text, _ = gateway_home.channel.shown()
    assert text.endswith("comes here.\nThe report:")
    assert chat_app.attempts == []


@only_wechat
@pytest.mark.parametrize("answer", [{"ret": 0}, {}, {"errcode": -14, "errmsg": "session timeout"}])
async def test_it_goes_another_way_however_wechat_words_its_refusal(gateway_home, chat_app, answer):
    add_another_app(gateway_home)
    await remind(chat_app)
    before, chat_app.refusal = len(chat_app.attempts), answer
    await let_it_come_due(chat_app)
    await soon(gateway_home.channel.shown)
    assert gateway_home.channel.shown()[0].endswith("Take the pills.")
    assert len(chat_app.attempts) == before + 2


@only_wechat
async def test_a_second_owners_reminder_goes_to_nobody_else(gateway_home, chat_app):
    gateway_home.table = chat_app.table(owners=[chat_app.OWNER, chat_app.GUEST], guests=[])
    add_another_app(gateway_home)
    assert "Then this waits for your next message.\n" in await remind(chat_app, sender=chat_app.GUEST)
    await let_it_come_due(chat_app)
    await soon(lambda: is_held(gateway_home))
    assert (await ask(chat_app, "hello", sender=chat_app.GUEST))[0].text.startswith(LATE)
    assert gateway_home.channel.shown() == []


@only_wechat
async def test_nor_does_it_go_to_the_chat_of_another_agent(gateway_home, chat_app):
    add_another_app(gateway_home, f'{FAKE}agent = "work"\n[agents.work]\nmodel = "mock/test"\nreflection = "off"\n')
    assert "Then this waits" in await remind(chat_app)
    await let_it_come_due(chat_app)
    await soon(lambda: is_held(gateway_home))
    assert (await ask(chat_app, "hello"))[0].text.startswith(LATE)
    assert gateway_home.channel.shown() == []


@only_wechat
async def test_if_both_apps_refuse_it_is_pushed_and_comes_where_the_owner_writes_first(
    gateway_home, chat_app, second_wechat, service
):
    add_another_app(gateway_home, second_wechat.table())
    await soon(lambda: state_of(second_wechat)["state"] == "connected")
    await ask(second_wechat, "hi")
    assert "goes to wechat.bot2 instead" in await remind(chat_app)
    second_wechat.close_reply_window()
    await let_it_come_due(chat_app)
    await soon(lambda: service.texts == ["Take the pills."])
    assert len(second_wechat.attempts) == 1 + 2
    await ask(chat_app, "good morning")
    assert sum(each.startswith(LATE) for each in chat_app.shown()) == 1
    assert [each.text for each in await ask(second_wechat, "and here?")] == ["OK."]


@only_wechat
async def test_if_the_other_app_rejects_it_it_is_pushed_and_held_for_its_own(gateway_home, chat_app, service):
    add_another_app(gateway_home)
    await remind(chat_app)
    gateway_home.channel.faults += [Rejected("The bot was blocked.")] * 5
    await let_it_come_due(chat_app)
    await soon(lambda: service.texts == ["Take the pills."])
    reminder, _ = await ask(chat_app, "good morning")
    assert reminder.text.startswith(LATE)
    assert len(gateway_home.channel.faults) == 4


@only_wechat
@pytest.mark.parametrize("agent", ["main", "family"])
async def test_a_relatives_reminder_reaches_neither_the_owners_chats_nor_browser(
    gateway_home, chat_app, second_wechat, service, agent
):
    relative, agents = chat_app.STRANGER, '[agents.family]\nmodel = "mock/test"\nreflection = "off"\n'
    add_another_app(gateway_home, second_wechat.table(agent, owners=[relative]) + FAKE + agents)
    await soon(lambda: state_of(second_wechat)["state"] == "connected")
    await ask(chat_app, "hi")
    assert "Then this waits for your next message.\n" in await remind(second_wechat, sender=relative)
    await let_it_come_due(second_wechat)
    await soon(lambda: is_held(gateway_home))
    assert (await ask(second_wechat, "hello", sender=relative))[0].text.endswith("Take the pills.")
    await soon(lambda: not gateway_home.app.services[PushSender].tasks)
    assert chat_app.shown() == ["OK."]
    assert gateway_home.channel.shown() == []
    assert service.texts == []


@only_wechat
async def test_the_agent_in_the_other_chat_knows_the_reminder_and_still_trusts_the_chat(gateway_home, chat_app):
    add_another_app(gateway_home)
    await remind(chat_app)
    await let_it_come_due(chat_app)
    await soon(gateway_home.channel.shown)
    await gateway_home.ask("snooze that for an hour")
    assert "> Take the pills." in gateway_home.prompt()
    assert gateway_home.model.requests[-1].label is Label.OWNER


async def a_job_asks(chat_app):
    await ask(chat_app, "hi")
    chat_app.gateway_home.model.script(calls("exec", command="echo paid >> ../ledger", host=True), says("Paid."))
    chat_app.gateway_home.job(name="pay", at="30h", message="Pay.")
    await let_it_come_due(chat_app)


def ledger(home):
    return path.read_text() if (path := home.root / "ledger").exists() else ""


@only_wechat
async def test_a_held_card_is_pushed_and_a_yes_counts_only_once_it_has_been_shown(gateway_home, chat_app, service):
    await a_job_asks(chat_app)
    await soon(lambda: "ledger" in "".join(service.texts))
    assert "ledger" in (await ask(chat_app, "好"))[0].text
    assert ledger(gateway_home) == ""
    await ask(chat_app, "/approve")
    assert ledger(gateway_home) == "paid\n"


@only_wechat
async def test_an_ok_that_only_asks_for_the_rest_approves_no_half_shown_card(gateway_home, chat_app):
    steps = [calls("message", text=f"Step {n}.") for n in range(9)]
    gateway_home.model.script(*steps, calls("exec", command=f"echo {'word ' * 1_100} >> ../ledger", host=True))
    await chat_app.say("do it")
    await soon(lambda: is_held(gateway_home))
    assert "ledger" not in "".join(chat_app.shown())
    assert "ledger" in "".join(each.text for each in await ask(chat_app, "ok"))
    assert ledger(gateway_home) == ""


@only_wechat
@pytest.mark.parametrize("answer", ["yes", "/approve"])
async def test_a_moved_card_is_answered_where_it_arrives(gateway_home, chat_app, answer):
    add_another_app(gateway_home)
    await a_job_asks(chat_app)
    await soon(gateway_home.channel.shown)
    await gateway_home.wait_until_idle()
    await gateway_home.ask(answer)
    assert ledger(gateway_home) == "paid\n"


@only_wechat
async def test_a_card_that_expires_while_it_is_held_is_not_shown(gateway_home, chat_app):
    await a_job_asks(chat_app)
    await soon(lambda: is_held(gateway_home))
    pass_time(gateway_home, 8 * 86_400)
    assert "/approve" not in "".join(each.text for each in await ask(chat_app, "good morning"))


@only_wechat
async def test_a_repeating_reminder_is_held_as_one_with_a_count(gateway_home, chat_app):
    gateway_home.job(name="water", every="1h", say="Drink water.")
    for _ in range(12):
        pass_time(gateway_home, 3_600)
        await soon(lambda: is_held(gateway_home))
    reminder, answer = await ask(chat_app, "hello")
    assert reminder.text.endswith("It came due 12 times.\nDrink water.")
    assert answer.text == "OK."


@only_wechat
async def test_many_held_reminders_leave_room_for_the_answer(gateway_home, chat_app):
    for n in range(25):
        gateway_home.job(name=f"job {n}", at=f"{n + 1}m", say=f"Reminder {n}.")
    for n in range(25):
        pass_time(gateway_home, 60)
        await soon(lambda n=n: is_held(gateway_home, n + 1))
    held, answer = await ask(chat_app, "hello")
    assert [line for line in held.text.split("\n") if line.startswith("R")] == [f"Reminder {n}." for n in range(25)]
    assert held.text.count(LATE) == 25
    assert answer.text == "OK."


@only_wechat
async def test_a_refusal_is_tried_again_seldom_and_passes_if_it_was_a_ban(gateway_home, chat_app):
    await remind(chat_app, when="in 10 minutes")
    before = len(chat_app.attempts)
    chat_app.limit(after=0, seconds=4 * 3_600)
    pass_time(gateway_home, 600)
    await soon(lambda: is_held(gateway_home))
    pass_time(gateway_home, 3_600)
    await soon(lambda: len(chat_app.attempts) == before + 3)
    await soon(lambda: pass_time(gateway_home, 600) or chat_app.shown()[-1].startswith(LATE))
    assert len(chat_app.attempts) == before + 4


@only_wechat
async def test_an_ended_login_is_told_in_the_other_app_where_the_reminders_go_too(gateway_home, chat_app):
    add_another_app(gateway_home)
    await remind(chat_app, when="in 10 minutes")
    await chat_app.revoke()
    await soon(lambda: state_of(chat_app)["state"] == "linking")
    await soon(lambda: pass_time(gateway_home, 60) or len(gateway_home.channel.shown()) == 2)
    told, reminder = gateway_home.channel.shown()
    assert "yabby channels add wechat" in told
    assert "\nTake the pills." in reminder


@pytest.mark.parametrize(
    ("script", "is_warned"),
    [
        ([calls("remind", text="Tea.", when="in 20 minutes"), says("Set.")], False),
        ([calls("remind", text="Tea.", when="in 5 hours"), says("Set.")], True),
        ([calls("cron", action="add", name="tea", every="30m", message="Check the kettle."), says("Set.")], True),
        ([says("I will remind you in 20 minutes.")], False),
        ([says("I will remind you in 9 hours.")], True),
        ([calls("wait", seconds=60, note="Tea.")], False),
        ([calls("wait", seconds=30_000, note="Tea.")], True),
    ],
)
async def test_a_reminder_that_may_be_refused_gets_one_warning_however_it_is_made(
    gateway_home, chat_app, script, is_warned
):
    gateway_home.model.script(*script)
    await ask(chat_app, "about the tea")
    assert "".join(chat_app.shown()).count(f"{TITLES[chat_app.kind]} may refuse a message") == is_warned


async def test_a_reminder_that_is_made_elsewhere_is_warned_of_if_it_goes_to_such_a_chat(gateway_home, chat_app):
    gateway_home.model.script(calls("remind", text="Tea.", when="in 20 minutes"), says("Set."))
    await gateway_home.chat("remind me")
    assert "may refuse a message" in gateway_home.results()[0]


def test_the_command_warns_too(cli_home):
    cli_home.configure(more='[channels.wechat.default]\nowners = ["me@im.wechat"]')
    assert "WeChat may refuse a message" in cli_home.run("cron", "create", "--at", "5m", "--say", "Tea.").stderr


@only_wechat
@pytest.mark.parametrize("has_another_app", [True, False])
async def test_a_refusal_that_yabby_does_not_know_loses_it_no_more(gateway_home, chat_app, service, has_another_app):
    if has_another_app:
        add_another_app(gateway_home)
    await remind(chat_app)
    chat_app.refusal = {"ret": -77, "errmsg": "a new rule"}
    await let_it_come_due(chat_app)
    await soon(lambda: "Take the pills." in "".join(gateway_home.channel.shown() if has_another_app else service.texts))


async def test_an_app_without_such_a_limit_gets_no_warning(started_gateway):
    started_gateway.model.script(calls("remind", text="Tea.", when="in 30 hours"), says("Set."))
    assert "may refuse" not in "".join(await started_gateway.ask("remind me"))


async def test_an_outage_of_any_app_sends_a_reminder_another_way_after_five_minutes_but_no_reply(gateway_home):
    gateway_home.clock, telegram = SteppedClock(gateway_home.clock.now()), gateway_home.use_telegram()
    gateway_home.table = FAKE + gateway_home.table
    gateway_home.configure()
    await gateway_home.start()
    gateway_home.channel.faults += [RetryLater("It is down.", 3_600)]
    gateway_home.channel.say("/help")
    await soon(lambda: not gateway_home.channel.faults)
    gateway_home.job(name="tea", at="4m", say="Tea is ready.")
    pass_time(gateway_home, 240)
    assert [(chat.channel, n) for chat, n in gateway_home.app.store.outbox.backlog().items()] == [("fake.default", 2)]
    assert gateway_home.gateway.ticker.seconds_to_sleep() == 60
    pass_time(gateway_home, 60)
    await soon(telegram.chat)
    assert [each["text"] for each in telegram.chat()] == [
        "↪ Fake would not take this, so it comes here.\nTea is ready."
    ]
    await gateway_home.advance_clock(3_600)
    assert "/stop" in "".join(gateway_home.channel.shown())
    assert "Tea" not in "".join(gateway_home.channel.shown())
