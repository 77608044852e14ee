"""An owner who writes Chinese reads Chinese, in every front end."""

import json
import re

import pexpect
import pytest

from support.homes import YABBY
from support.model_apis.base import use
from support.polling import soon
from support.web_app import logged_in
from yabby.channels import OutcomeUnknown
from yabby.core.protocols import Reply
from yabby.sessions.chat_commands import ChatCommands
from yabby.testing import call, calls, says
from yabby.translations import LANGUAGES, language


def english_in(texts):
    """Return the texts with three English words in a row, outside commands."""
    bare = {each: re.sub(r"`.*?`|yabby [a-z -]+|/[a-z]+(?: +[a-z]+)?", "", each) for each in texts}
    return [text for text, rest in bare.items() if re.search(r"[A-Za-z]{2,},? [a-z]+,? [a-z]{2,}", rest)]


async def test_the_first_message_gets_its_card_and_buttons_in_its_own_script(gateway_home):
    gateway_home.configure(more='[approvals]\nalways = ["write"]')
    gateway_home.model.script(calls("write", path="a.txt", content="x"))
    await gateway_home.start()
    [card] = await gateway_home.ask("幫我整理一下")
    assert "允許這次「寫入」操作嗎？" in card
    assert [each.label for each in gateway_home.channel.messages["out2"].buttons] == ["允許一次", "拒絕"]


async def test_the_language_lasts_across_a_restart_until_the_owner_writes_another(gateway_home):
    await gateway_home.start()
    await gateway_home.ask("帮我整理一下")
    await gateway_home.restart()
    await gateway_home.ask("ok")
    await gateway_home.ask("This is what somebody else wrote", forwarded_from="Sam")
    await gateway_home.ask("Hello everyone in this group", chat="club", in_group=True, mentioned=True)
    assert await gateway_home.ask("/new") == ["⚙️ 已开始新的对话。"]
    for _ in range(3):
        await gateway_home.ask("Let us go on in English")
    assert await gateway_home.ask("/new") == ["⚙️ Started a fresh conversation."]


async def test_chat_commands_and_job_reports_are_in_chinese(gateway_home):
    gateway_home.configure(top='language = "zh-Hans"')
    await gateway_home.start()
    gateway_home.job(name="天气", cron="30 8 * * 1-5", say="带伞")
    commands = (
        "/start",
        "/help",
        "/jobs x",
        "/jobs rm 7",
        "/undo",
        "/undo x",
        "/compact",
        "/model",
        "/skills x",
        "/stop",
    )
    assert english_in([text for each in commands for text in await gateway_home.ask(each)]) == []
    assert "（周一至周五 08:30，下次 2027-03-02 周二 08:30）" in (await gateway_home.ask("/jobs"))[0]
    [missed] = await gateway_home.advance_clock(3 * 86_400)
    assert "定时任务“天气”自 2027-03-02 周二 08:30 起错过了 3 次运行。" in missed


async def test_cards_with_several_calls_and_their_list_are_in_chinese(gateway_home):
    gateway_home.configure(more='[approvals]\nalways = ["write"]')
    both = Reply((call("write", path="a.txt", content="1"), call("write", path="b.txt", content="2")))
    gateway_home.model.script(both, calls("write", path="c.txt", content="3"))
    await gateway_home.start()
    [card] = await gateway_home.ask("幫我整理一下")
    assert "│ 1. 寫入 a.txt\n" in card
    assert "│ 2. 寫入 b.txt\n" in card
    await gateway_home.ask("還有一個")
    [listed] = await gateway_home.ask("好")
    assert "\n1. 2 項操作：1. 寫入 a.txt …（" in listed
    await gateway_home.ask("2 好")
    assert gateway_home.text("c.txt") == "3"
    assert gateway_home.text("a.txt") is None


async def test_rules_limits_stops_and_a_failing_model_are_in_chinese(gateway_home):
    gateway_home.configure(top='language = "zh-Hans"', agent="max_steps = 1")
    gateway_home.model.script(calls("read", path="SOUL.md"), *[Reply(())] * 3, calls("wait", seconds=600, note="下载"))
    await gateway_home.start()
    expected = {
        "/rule never run commands": "［强制：禁止运行（命令）］",
        "/rule 回答简短一点": "［建议］",
        "/stauts": "你是不是想输入 /status？",
        "读一下": "（1 步，max_steps）",
        "在吗": "它的回复是空的",
        "等一下再看": "继续：下载",
        "/stop": "已取消：等待“下载”。",
    }
    for message, part in expected.items():
        assert part in "".join(await gateway_home.ask(message))


@pytest.mark.parametrize("code", LANGUAGES)
async def test_the_command_menu_fits_telegram_and_discord_without_being_cut(home, code):
    from discord.app_commands.commands import validate_name
    from telegram.constants import BotCommandLimit

    commands = home.app.services[ChatCommands]
    assert "continue" in commands
    assert len(commands) <= BotCommandLimit.MAX_COMMAND_NUMBER
    for name, command in commands.items():
        assert re.fullmatch(rf"[a-z0-9_]{{1,{BotCommandLimit.MAX_COMMAND}}}", validate_name(name))
        assert 1 <= len(language(code).translate(command.summary)) <= 100  # Discord's limit, which is the lower


@pytest.mark.slow
def test_the_terminal_chat_asks_in_chinese_and_takes_a_chinese_answer(cli_home):
    cli_home.configure(top='language = "zh-Hant"', more='[approvals]\nalways = ["write"]')
    cli_home.server.script(use("write", path="a.txt", content="x"), use("write", path="b.txt", content="x"), "寫好了。")
    environment = {**cli_home.environment, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "LANG": "C.UTF-8"}
    with pexpect.spawn(YABBY, env=environment, encoding="utf-8", timeout=60, dimensions=(40, 100)) as screen:
        for shown, typed in [
            ("Ctrl-D 離開", ""),
            ("›", "幫我整理一下\r"),
            ("允許這次「寫入」操作嗎？", ""),
            ("（y 允許，n 拒絕）", "好\r"),
            ("│ b.txt", ""),
            ("（y 允許，n 拒絕）", "不要\r"),
            ("✗ 寫入 b.txt: 你拒絕了", ""),
            ("寫好了。", ""),
        ]:
            screen.expect(shown)
            screen.send(typed)
    assert cli_home.text("a.txt") == "x"


async def test_a_guest_and_a_stranger_get_the_language_that_they_write_in(gateway_home):
    await gateway_home.start()
    await gateway_home.ask("帮我整理一下")
    assert "你好！" in (await gateway_home.ask("/start", "guest"))[0]
    for _ in range(3):
        await gateway_home.ask("Can you help me please?", "guest")
    assert "Hello!" in (await gateway_home.ask("/start", "guest"))[0]
    assert "傳送 /pair" in (await gateway_home.ask("請問這是誰？", "stranger"))[0]
    assert await gateway_home.ask("/new") == ["⚙️ 已开始新的对话。"]


async def test_a_possible_repeat_and_typed_answers_are_in_chinese(gateway_home):
    gateway_home.configure(more='[approvals]\nalways = ["write"]')
    gateway_home.model.script(calls("write", path="a.txt", content="x"))
    gateway_home.channel.has_buttons, gateway_home.channel.faults = False, [OutcomeUnknown("lost")]
    await gateway_home.start()
    [card] = await gateway_home.ask("帮我整理一下")
    assert card.startswith("↻ 这条消息可能重复了。\n")
    assert re.search(r"请回复 /approve \w+ 或 /deny \w+$", card)


async def test_telegrams_menu_follows_the_language(gateway_home):
    telegram = gateway_home.use_telegram()
    await gateway_home.start()
    telegram.say("幫我整理一下")
    await soon(lambda: any("開始新的對話" in str(json.loads(x["commands"])) for x in telegram.called("setMyCommands")))


async def test_the_web_app_shows_an_old_notice_in_the_language_of_the_setting(gateway_home):
    gateway_home.model.script(calls("cron", name="tea", schedule="0 16 * * *", say="tea"), says("Done."))
    await gateway_home.start()
    await gateway_home.say("Remind me of tea every day")
    async with logged_in(gateway_home) as client:
        assert "daily at 16:00" in (await client.get("/chat", headers={"Accept-Language": "zh-CN"})).text
        assert (await client.post("/settings/language", json={"language": "klingon"})).status_code == 400
        await client.post("/settings/language", json={"language": "zh-Hant"})
        assert "每天 16:00" in (await client.get("/chat")).text
    assert await gateway_home.ask("/new") == ["⚙️ 已開始新的對話。"]


def test_a_commands_notices_and_errors_are_in_chinese_even_with_broken_settings(cli_home):
    cli_home.json("agent", "-m", "幫我整理一下")
    assert cli_home.json("agent", "-m", "/new")["notices"] == ["已開始新的對話。"]
    assert cli_home.run("cron", "show").stderr.startswith("缺少參數 ")
    cli_home.configure(top='undo_megabytes = "many"')
    assert cli_home.json("cron", "list")["error"].endswith("config.toml：undo_megabytes：應該是數字。")


async def test_a_terminal_gets_chinese_through_the_gateway(gateway_home):
    await gateway_home.start()

    async def last_line(text, agent="main"):
        body = {"agent": agent, "session": "main", "errand": {"text": text}}
        return json.loads((await gateway_home.http.post("/api/say", json=body)).text.splitlines()[-1])

    await last_line("帮我整理一下")
    assert (await last_line("/new"))["result"]["notices"] == ["已开始新的对话。"]
    assert (await last_line("/undo"))["error"]["message"] == "没有可撤销的改动。"
    assert (await last_line("hi", "nobody"))["error"]["message"].startswith("没有助手 'nobody'")


async def test_a_card_for_several_changes_is_chinese_on_every_line(gateway_home):
    values = {"agents.main": {"heartbeat": "1h", "max_steps": 50}, "timezone": "Asia/Taipei"}
    gateway_home.model.script(Reply(tuple(call("settings", action="set", key=x, value=y) for x, y in values.items())))
    await gateway_home.start()
    [card] = await gateway_home.ask("帮我改一下设置")
    assert english_in(card.splitlines()) == []
    assert re.search(r"│ 2\. 设置 ?timezone\n  │    时区", card), card
