"""Turning a notice into a language."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from yabby.core.notices import Notice, with_notices, with_stored_notices
from yabby.core.schedule_words import schedule_in_words
from yabby.core.schedules import Schedule
from yabby.core.text import format_duration, format_moment, one_line
from yabby.translations import language

HANS, HANT = language("zh-Hans").translate, language("zh-Hant").translate


def test_a_notices_values_stay_as_they_are():
    notice = Notice("Saved to {name}: {text}", name="{n}.md", text="it only looks。 中 文")
    translated = HANS(Notice.lines([notice, Notice("Something new.")]))
    assert translated == "已保存到 {n}.md：it only looks。 中 文\nSomething new."


def test_a_stored_plural_is_translated_in_either_form():
    for count, english in ((1, "1 step done"), (1200, "1,200 steps done")):
        notice = Notice.from_column(Notice.plural("{n} step done", "{n} steps done", count).to_column())
        assert notice == english
        assert HANS(notice) == f"已完成 {count:,} 步"


@pytest.mark.parametrize(
    ("target", "english", "chinese"),
    [
        ("ls", "run ls", "运行 ls"),
        ("ls\n  -l", "run ls -l", "运行 ls -l"),
        ("echo {0} and more", "run echo {0…", "运行 echo {0…"),
    ],
)
def test_a_notice_that_is_cut_to_one_line_is_still_translated(target, english, chinese):
    line = one_line(Notice("{verb} {target}", verb="run", target=target), 12)
    assert line == english
    assert language("zh-Hans").translate(line) == chinese


def test_a_notice_that_is_cut_inside_its_own_words_becomes_plain_text():
    line = one_line(Notice("Saved to {name}: {text}", name="a", text="b"), 6)
    assert language("zh-Hans").translate(line) == "Saved…"


def test_a_context_is_never_shown():
    notice = Notice.from_column(Notice.in_context("month", "May").to_column())
    assert notice == "May"
    assert HANS(notice) == "5 月"
    assert HANS(Notice.in_context("gone", "Word")) == "Word"


def test_joined_notices_get_chinese_punctuation_and_spacing():
    assert HANS(Notice.sentences(Notice("Stopped."), Notice("Nothing is running."))).count(" ") == 0
    assert HANS(Notice.joined(", ", ["a, b.txt", "c.txt"])) == "a, b.txt、c.txt"
    assert language("zh-Hans")(", ") == "、"


def test_verbs_durations_and_dates_inside_a_notice_are_translated():
    now = datetime(2030, 5, 1, 9, tzinfo=UTC)
    assert HANT(Notice("may I {verb} this?", verb="run")) == "允許這次「執行」操作嗎？"
    assert HANT(format_duration(timedelta(minutes=90))) == "1小時30分鐘"
    assert HANT(format_moment(now + timedelta(1), now, UTC)) == "2030-05-02 週四 09:00"


def test_notices_keep_their_templates_on_the_way_to_another_process():
    [warning] = with_notices(with_stored_notices({"warnings": (Notice("Stopped."),), "n": 1}))["warnings"]
    assert HANS(warning) == "已停止。"


@pytest.mark.parametrize(
    ("cron", "english", "chinese"),
    [
        ("0 9 * * *", "daily at 09:00", "每天 09:00"),
        ("30 8 * * 1-5", "weekdays at 08:30", "週一至週五 08:30"),
        ("0 9,18 * * sat,7", "every Saturday, Sunday at 09:00, 18:00", "每週六、週日 09:00、18:00"),
        ("* * * * *", "every minute", "每分鐘"),
        ("*/15 * * * *", "every 15 minutes", "每 15 分鐘"),
        ("0 */2 * * *", "every 2 hours", "每 2 小時"),
        ("*/10 * * * * *", "every 10 seconds", "每 10 秒"),
        ("5 * * * *", "at minute 5 of every hour", "每小時的第 5 分"),
        ("*/25 * * * *", "at minute 0, 25, 50 of every hour", "每小時的第 0、25、50 分"),
        ("0 */5 * * *", "every 5 hours from 00:00 to 20:00", "00:00 至 20:00 每 5 小時"),
        (
            "0,30 9-17 * * 1-5",
            "every 30 minutes from 09:00 to 17:30, weekdays",
            "週一至週五，09:00 至 17:30 每 30 分鐘",
        ),
        ("0,5 9-12 * * *", "at minute 0, 5 of hour 9–12", "9–12 點的第 0、5 分"),
        ("0 8 1,15 * *", "monthly on day 1, 15 at 08:00", "每月 1、15 日 08:00"),
        ("0 8 L * *", "monthly on the last day at 08:00", "每月最後一天 08:00"),
        ("0 8 * * 2#2", "monthly on the second Tuesday at 08:00", "每月第二個週二 08:00"),
        ("0 0 25 12 *", "yearly on 25 Dec at 00:00", "每年 12 月 25 日 00:00"),
        ("0 8 1 1,7 *", "on day 1 of Jan, Jul at 08:00", "1 月、7 月的 1 日 08:00"),
        ("0 8 * 8 *", "daily in Aug at 08:00", "8 月的每天 08:00"),
        ("0 8 1 * 1", "monthly on day 1 and every Monday at 08:00", "每月 1 日和每週一 08:00"),
        ("0 8 1 * 0-6", "daily at 08:00", "每天 08:00"),
        (
            "0 8 */15 * 1",
            "monthly on day 1, 16, 31, but only every Monday at 08:00",
            "每月 1、16、31 日，且僅限每週一 08:00",
        ),
    ],
)
def test_a_schedule_is_put_into_words(cron, english, chinese):
    words = schedule_in_words(Schedule(cron=cron))
    assert words == english
    assert HANT(words) == chinese


def test_english_loads_no_catalogue():
    code = (
        "import sys; from yabby.core.notices import Notice; from yabby.config.owner_language import language;"
        "language('en').translate(Notice('Stopped.')); language('zh-Hans').translate('plain');"
        "assert not {'babel', 'opencc', 'gettext', 'pydantic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
