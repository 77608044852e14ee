"""What patterns alone read out of free text: promises, control words, "not yet", and a heartbeat with nothing to do.

The cases are model-written.
"""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yabby.core.language.control_words import ControlWordFilter, reportable_text, visible_text
from yabby.core.language.empty_checklists import has_work
from yabby.core.language.promises import sure_promises
from yabby.core.language.unfinished_results import says_not_yet

NOW, ZONE = datetime(2027, 3, 1, 9, 0, tzinfo=UTC), ZoneInfo("Asia/Shanghai")  # Monday 17:00


def read(reply):
    if not (found := next(sure_promises(reply, NOW, ZONE), None)):
        return None
    schedule = found.schedule
    when = schedule and (schedule.text(ZONE) if schedule.recurs else f"{schedule.at.astimezone(ZONE):%d %H:%M:%S}")
    return found.kind, when


PROMISES = {
    "3 分鐘後再來檢查": ("check", "01 17:03:00"),
    "還在生成中，我三分鐘後再來看看。": ("check", "01 17:03:00"),
    "好的，半小时后我会再查一下。": ("check", "01 17:30:00"),
    "过5分钟我再试一次。": ("check", "01 17:05:00"),
    "请稍等，我10秒后再确认。": ("check", "01 17:00:10"),
    "稍后我再检查一下。": ("check", None),
    "下载完成后我会通知你。": ("check", None),
    "It is still generating. I'll check again in 5 seconds.": ("check", "01 17:00:05"),
    "The video is 10 minutes long, so I’ll look again in two minutes.": ("check", "01 17:02:00"),
    "Let me check back in a couple of minutes.": ("check", "01 17:02:00"),
    "I will retry in **30s**.": ("check", "01 17:00:30"),
    "In about half an hour I'm going to try again, let me know if that is too late.": ("check", "01 17:30:00"),
    "I'll get back to you at 6pm.": ("check", "01 18:00:00"),
    "I'll let you know when it's ready.": ("check", None),
    "I'll check on it again shortly.": ("check", None),
    "Sure, I'll remind you in 20 minutes.": ("reminder", "01 17:20:00"),
    "OK! I've set a reminder for 9am tomorrow.": ("reminder", "02 09:00:00"),
    "I'll remind you every day at noon.": ("reminder", "0 12 * * *"),
    "I will remind you every Friday at 4:30pm.": ("reminder", "30 16 * * 5"),
    "I'll remind you every hour.": ("reminder", "every 1h"),
    "Will do, I'll remind you.": ("reminder", None),
    "好的，5秒后提醒你。": ("reminder", "01 17:00:05"),
    "没问题，明天早上八点半我会提醒您开会。": ("reminder", "02 08:30:00"),
    "我会每天晚上10点提醒你吃药。": ("reminder", "0 22 * * *"),
    "Your meeting is at 7pm, so I'll remind you at 6:45.": ("reminder", "01 18:45:00"),
    "I'll remind you 15 minutes before your 8pm call.": ("reminder", "01 19:45:00"),
    "I'll remind you an hour before the party.": ("reminder", None),
    "會議是明天晚上七點，我會在六點四十五分提醒你。": ("reminder", "02 18:45:00"),
    "你的航班是明天 10 点，我会提前两小时提醒你。": ("reminder", "02 08:00:00"),
    "好的，每月1号早上9点我会提醒你交房租。": ("reminder", "0 9 1 * *"),
    "I'll remind you every Monday and Thursday at 7am.": ("reminder", "0 7 * * 1,4"),
    "Parking runs out at 6, so I'll buzz you at 5:45.": ("reminder", "01 17:45:00"),
    "I shall remind you at half past seven tomorrow morning.": ("reminder", "02 07:30:00"),
    "I'll send you a reminder at 10 tonight, and another at 7 tomorrow.": ("reminder", "01 22:00:00"),
    "本月10号上午十点我提醒你还房贷。": ("reminder", "10 10:00:00"),
    "Your flight leaves at 10:15 tomorrow. I'll wake you at 6:30.": ("reminder", "02 06:30:00"),
    "Your train leaves in 2 hours, so I'll remind you at 6pm.": ("reminder", "01 18:00:00"),
}
NO_PROMISES = [
    "I checked 5 minutes ago.",
    "Let me check that for you.",
    "Shall I check again in 5 minutes?",
    "If you like, I'll check again in an hour.",
    "I can remind you in 10 minutes.",
    "I won't check again in 5 minutes.",
    "I will not remind you.",
    "You should check again in 10 minutes.",
    "Please try again later.",
    'The page says "We will check again in 5 minutes".',
    "> I'll remind you in 5 minutes\nThat is what she wrote.",
    "Bake for 20 minutes, then check with a toothpick.",
    "请5分钟后再试。",
    "你可以过几分钟再看看。",
    "需要我3分钟后再检查吗？",
    "我无法在5分钟后提醒你。",
    "我刚才检查过了，一切正常。",
    "烤 20 分鐘後再檢查一下是否熟透。",
    "小王說他一小時後再來看。",
    "Let me remind you that the deadline is Friday at 5pm.",
    "I'll assume that the train leaves in 20 minutes.",
    "I'll show you how to cook rice in 15 minutes.",
    "I'll tell you a story.",
    "提醒你一下，明天有雨。",
]


@pytest.mark.parametrize("reply", [*PROMISES, *NO_PROMISES])
def test_a_promise_and_its_time(reply):
    assert read(reply) == PROMISES.get(reply)


@pytest.mark.parametrize(
    ("text", "is_work"),
    [
        *((each, False) for each in ("", "# Heartbeat\n\n## Tasks\n<!-- one\nto a line -->\n- \n- [ ]\n---\n")),
        *(
            (each, False)
            for each in ("Heartbeat\n=========\n", "```\n# Keep this file empty\n```", "---\ntitle: x\n---\n# H")
        ),
        *(
            (each, False)
            for each in ("Nothing to do.", "- none", "No tasks right now.", "N/A", "(empty)", "- [x] buy milk")
        ),
        *((each, False) for each in ("There's nothing to check for now.", "No action needed; reply HEARTBEAT_OK.")),
        *(
            (each, False)
            for each in ("无需执行任何操作。", "目前沒有任務", "暂无待办事项", "什么都不用做！", "不需要做任何事")
        ),
        *((each, True) for each in ("- water the plants", "Move toward your goal.", "向你的目標邁進", "#1 call Anna")),
        *(
            (each, True)
            for each in ("Nothing to do, except watch the oven.", "No tasks may be left overdue.", "- [ ] 浇花")
        ),
        *(
            (each, True)
            for each in (
                "If there is nothing to do, tidy the notes.",
                "没有任务时整理笔记",
                "Check mail.\nIf nothing is new, reply HEARTBEAT_OK.",
            )
        ),
    ],
)
def test_fault_15_a_heartbeat_file_with_nothing_to_do(text, is_work):
    assert has_work(text) is is_work


@pytest.mark.parametrize(
    ("reply", "sent"),
    [
        *(
            (each, "")
            for each in (
                "HEARTBEAT_OK",
                "**HEARTBEAT_OK**",
                "`HEARTBEAT_OK`",
                "heartbeat_ok.",
                "NO\\_REPLY",
                "[NO_REPLY]",
            )
        ),
        *(
            (each, "")
            for each in (
                "All fine. HEARTBEAT_OK",
                "Nothing new, no errors. HEARTBEAT_OK",
                "一切正常，没有问题。HEARTBEAT_OK",
            )
        ),
        ("The basil is dry. HEARTBEAT_OK", "The basil is dry."),
        ("HEARTBEAT_OK All is fine, but the disk is full.", "All is fine, but the disk is full."),
        ("备份失败了。NO_REPLY", "备份失败了。"),
        ("No response from the server. HEARTBEAT_OK", "No response from the server."),
        ("邮件正常，3 点有会。HEARTBEAT_OK", "邮件正常，3 点有会。"),
        ("服務不正常。HEARTBEAT_OK", "服務不正常。"),
        *(
            (f"{each} HEARTBEAT_OK", each)
            for each in (
                "I checked the server and it is down.",
                "The disk is filling up.",
                "Your visa deadline has passed.",
            )
        ),
        *(
            (f"{each} HEARTBEAT_OK", each)
            for each in ("The API is no longer healthy.", "No new backups since Monday.", "已检查发现磁盘已满。")
        ),
        ("Nothing is wrong.", "Nothing is wrong."),
        ("[[reply_to_current]] All is fine.", "All is fine."),
        ("[[ reply_to: 1712.45 ]]备份好了。[[audio_as_voice]]", "备份好了。"),
        ("[[reply_to_current]] NO_REPLY", ""),
        ("See [[Tax notes]], and write `[[reply_to_current]]` there.",) * 2,
        ("Mail came from no_reply@example.org and NO_REPLY@example.org.",) * 2,
    ],
)
def test_fault_16_what_an_unasked_reply_comes_to(reply, sent):
    assert reportable_text(reply) == sent


@given(
    st.lists(
        st.sampled_from(["NO_", "REPLY", "HEARTBEAT", "_OK", "NO_REPLY", "**", " ", "Hi", "N", "好", ".", "`", "\n"]),
        max_size=8,
    )
)
def test_fault_16_a_stream_shows_what_the_whole_reply_would(deltas):
    muffler = ControlWordFilter()
    shown = "".join(map(muffler.feed, deltas)) + muffler.flush()
    assert shown.strip(" \n*.") == visible_text("".join(deltas)).strip(" \n*.")


@pytest.mark.parametrize("size", [1, 2, 5, 100])
@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ("[[reply_to_current]]Hi", "Hi"),
        (f"[[reply_to:{'7' * 64}]] [[audio_as_voice]]\nHi[[audio_as_voice]]\n", "Hi"),
        ("[[reply_to_current]] no_reply", ""),
        ("[[reply_to_current]]", ""),
        ("sk-half[[audio_as_voice]]-of-a-key",) * 2,
        ("```\n[[reply_to_current]]\n```",) * 2,
        ("a[0] and [[Tax notes]] and [[reply",) * 2,
    ],
)
def test_openclaws_markers_never_show_in_a_stream(reply, shown, size):
    muffler = ControlWordFilter()
    streamed = "".join(muffler.feed(reply[at : at + size]) for at in range(0, len(reply), size)) + muffler.flush()
    assert streamed == shown
    assert visible_text(reply) == shown


@pytest.mark.parametrize(
    ("result", "is_under_way"),
    [
        *(
            (x, True)
            for x in ("Your video is still being generated.", '{"status": "processing"}', "Downloading a.mp4 45%")
        ),
        *((x, True) for x in ("投影片生成中，請稍候", "正在下载…")),
        *((x, False) for x in ("Downloaded 3 files.", "Natural language processing is a field.", "处理中国市场的问题")),
    ],
)
def test_a_result_that_says_not_yet(result, is_under_way):
    assert says_not_yet(result) is is_under_way
