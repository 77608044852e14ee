"""`remind` takes a time as the owner said it, and never guesses at words that it does not understand."""

import pytest

from yabby.core.events import Deferred
from yabby.features.jobs.service import JobService
from yabby.testing import calls, says


def jobs(home):
    return [each.job for each in home.app.services[JobService].own()]


@pytest.mark.parametrize(
    ("when", "schedule"),
    [
        ("every day at noon", "0 12 * * *"),
        ("Daily at 9pm", "0 21 * * *"),
        ("weekdays at 7:15am", "15 7 * * 1-5"),
        ("Mondays and Thursdays at 18:00", "0 18 * * 1,4"),
        ("every Sunday at midnight", "0 0 * * 1"),
        ("every month on the 1st at 10am", "0 10 1 * *"),
        ("每天晚上九点", "0 21 * * *"),
        ("每週五下午三點半", "30 15 * * 5"),
        ("每周六日9点", "0 9 * * 0,6"),
        ("每周一三五早上8点", "0 8 * * 1,3,5"),
        ("每周一三点", "0 15 * * 1"),
        ("每周一到周五早上8点", "0 8 * * 1-5"),
        ("every Monday to Friday at 8am", "0 8 * * 1-5"),
        ("每个工作日晚上12点", "0 0 * * 2,3,4,5,6"),
        ("every Friday at 5:30", "30 17 * * 5"),
        ("1 May 2040 at 5:30", "at 2040-05-01T17:30:00+08:00"),
        ("1 May 2040 at 05:30", "at 2040-05-01T05:30:00+08:00"),
        ("每隔两小时", "every 2h"),
        ("0 9 * * 1-5", "0 9 * * 1-5"),
        ("2040-05-01 09:00", "at 2040-05-01T09:00:00+08:00"),
    ],
)
async def test_the_owners_words_become_a_job_that_needs_no_model(home, when, schedule):
    await home.use("remind", text="Stretch", when=when)
    [job] = jobs(home)
    assert job.schedule.text(home.app.services[JobService].zone(job)) == schedule
    assert job.say == "Stretch"


@pytest.mark.parametrize(
    "when",
    [
        "every other Tuesday at 9",
        "every day at 9am and 9pm",
        "every day except Sunday at 8:00",
        "every week at 9:00",
        "the last Friday of every month at 17:00",
        "every month on the 31st at 9:00",
        "每两周的周一九点",
        "every morning",
        "soon",
    ],
)
async def test_words_that_could_mean_another_time_schedule_nothing(home, when):
    assert "Write it like" in await home.use("remind", text="Stretch", when=when)
    assert jobs(home) == []


async def test_a_promise_that_follows_the_call_makes_no_second_reminder(home):
    home.model.script(calls("remind", text="Bread", when="in 45 minutes"), says("I'll remind you in 45 minutes."))
    await home.say("Remind me in 45 minutes to take the bread out")
    assert len(jobs(home)) == 1
    assert home.events(Deferred) == []


async def test_it_is_denied_with_cron(home):
    home.configure(agent='deny = ["cron"]')
    assert "There is no tool" in await home.use("remind", text="Stretch", when="in 1h")
