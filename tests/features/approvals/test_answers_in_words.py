"""A bare yes or no answers a card, and the calls of one reply share one."""

import pytest

from yabby.core.errors import UsageError
from yabby.core.protocols import Reply
from yabby.features.jobs.model import JobSpec
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import call, calls, says

ASKS = '[approvals]\nalways = ["write"]'


def write(name):
    return call("write", path=name, content="x")


def cards(home):
    return home.app.services[OpenApprovals].all()


async def ask_for(home, *names):
    home.model.script(Reply(tuple(map(write, names))))
    turn = await home.say(f"make {names[0]}")
    assert turn.status == "needs_approval"
    return turn.notices[-1]


@pytest.fixture
def asking(home):
    home.configure(more=ASKS)
    return home


@pytest.mark.parametrize(
    ("typed", "is_yes"),
    [
        *((each, True) for each in ("好", "同意", "yes", "y", "Yes!", "好的。", "ＯＫ", "👍", "1 yes", "好 1")),
        *((each, False) for each in ("不要", "no", "N", "不行！", "no 1")),
    ],
)
async def test_a_bare_word_answers_the_one_open_card(asking, typed, is_yes):
    await ask_for(asking, "a")
    await asking.say(typed)
    assert cards(asking) == []
    assert (asking.text("a") == "x") is is_yes
    assert typed not in asking.prompt().split("\n")


@pytest.mark.parametrize("typed", ["yes, but call it b", "好像不太對", "continue", "1", "7 yes", "no idea"])
async def test_anything_more_is_a_message(asking, typed):
    await ask_for(asking, "a")
    await asking.say(typed)
    assert len(cards(asking)) == 1
    assert typed in asking.prompt()


async def test_a_yes_to_the_models_own_question_approves_nothing(asking):
    await ask_for(asking, "a")
    asking.model.script(says("Sunny. Shall I look up tomorrow too?"))
    await asking.say("what is the weather")
    await asking.say("yes")
    assert asking.text("a") is None
    await asking.say("1 yes")
    assert asking.text("a") == "x"


async def test_once_the_talk_has_moved_on_an_ok_only_shows_what_waits(asking):
    await ask_for(asking, "a")
    asking.model.script(says("Sunny, 21 degrees."))
    await asking.say("what is the weather")
    assert "such as “1 yes”" in (await asking.say("ok")).notices[0]
    assert asking.text("a") is None
    await asking.say("no")
    assert cards(asking) == []


async def test_several_cards_are_answered_by_numbers_that_do_not_shift(asking):
    assert (await ask_for(asking, "a")).endswith("number: 1.")
    assert (await ask_for(asking, "b")).endswith("number: 2.")
    with pytest.raises(UsageError, match=r"1\. a .*\n2\. b "):
        await asking.say("好")
    await asking.say("1 no")
    assert (await ask_for(asking, "c")).endswith("number: 3.")
    await asking.restart()
    await asking.say("3")
    assert [asking.text(each) for each in "abc"] == [None, None, "x"]
    await asking.say("/approve 2")
    assert asking.text("b") == "x"


async def test_in_a_chat_app_a_word_answers_a_jobs_card_and_a_guests_word_none(gateway_home):
    gateway_home.configure(more=ASKS)
    await gateway_home.start()
    gateway_home.job(**vars(JobSpec(name="nightly", at="1m", message="make a")))
    gateway_home.model.on("make a", Reply((write("a"),)))
    await gateway_home.run_for(60)
    await gateway_home.ask("yes", "guest")
    await gateway_home.ask("yes", chat="club", in_group=True, mentioned=True)
    await gateway_home.ask("yes", forwarded_from="Eve")
    assert gateway_home.text("a") is None
    await gateway_home.ask("同意")
    assert gateway_home.text("a") == "x"


async def test_a_word_in_reply_to_one_of_several_cards_answers_that_one(gateway_home):
    gateway_home.configure(more=ASKS)
    await gateway_home.start()
    gateway_home.model.script(Reply((write("a"),)), Reply((write("b"),)))
    [first] = await gateway_home.ask("make a")
    await gateway_home.ask("make b")
    await gateway_home.ask("y", quoted="Shall we meet at nine?")
    await gateway_home.ask("y", quoted=first)
    assert [gateway_home.text(each) for each in "ab"] == ["x", None]


async def test_the_api_takes_a_word_too(gateway_home):
    gateway_home.configure(more=ASKS)
    await gateway_home.start()
    gateway_home.model.script(Reply((write("a"),)))
    await gateway_home.chat("make a")
    await gateway_home.chat("yes")
    assert gateway_home.text("a") == "x"


@pytest.mark.parametrize("is_yes", [True, False])
async def test_the_calls_of_one_reply_share_one_card(asking, is_yes):
    card = await ask_for(asking, "a", "b", "c")
    assert "may I do these 3 things?" in card
    assert "3. write c" in card
    await asking.say("how are you")
    await asking.restart()
    await asking.say("1 yes" if is_yes else "1 no")
    assert cards(asking) == []
    assert [asking.text(each) for each in "abc"] == ["x" if is_yes else None] * 3


async def test_a_yes_covers_only_what_the_card_has_listed(home):
    home.put("SOUL.md", "Be good."), home.put("USER.md", "Sam")
    await home.use("read", path=home.strangers_file())
    edits = [call("edit", path=x, old_text=y, new_text="new") for x, y in (("SOUL.md", "good"), ("USER.md", "Sam"))]
    home.model.script(Reply(tuple(edits)), calls("write", path="TOOLS.md", content="x"))
    await home.say("go")
    home.put("USER.md", "Sam and Kim")
    assert (await home.say("yes")).status == "needs_approval"
    assert home.text("SOUL.md") == "Be new."
    assert home.text("USER.md") == "Sam and Kim"


async def test_the_list_offers_no_number_for_a_card_that_this_session_cannot_answer(home):
    home.model.script(calls("exec", command="true", host=True))
    await home.say("go")
    assert "“1 yes”" in (await home.say("/approvals")).notices[0]
    [notice] = (await home.say("/approvals", "other")).notices
    assert notice == "Something waits in another session. To see it: yabby approvals"
