"""A rule that the owner says in a chat is enforced, even if the model only agrees."""

import pytest

from support.second_looks import reads_messages
from support.skips import require_sandbox
from yabby.core.values import Fault
from yabby.testing import calls, fails, says


def rules(home):
    return [(each.text, str(each.predicate)) for each in home.app.store.rules("main").all()]


def rule(mode, actions, on=(), only=""):
    return {"mode": mode, "actions": actions, "on": on, "only": only}


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("刪檔案之前要先問我", says("?")),
        ("以後不管刪什麼檔案都要先問我", says("?")),
        ("Nunca borres nada sin preguntarme.", rule("ask", ["delete"])),
    ],
    ids=range(3),
)
async def test_it_holds_in_a_later_conversation_although_the_model_only_agreed(home, said, answer):
    require_sandbox()
    home.put("a.txt", "keep")
    home.model.script(says("好的。"), calls("exec", command="rm a.txt"))
    reads_messages(home.model, rules=["Nunca"])
    home.model.script_look("read_rule", answer)
    [notice] = (await home.say(said)).notices
    assert notice.startswith(f"New rule 1. {said} [enforced: asks before deleting (")
    await home.say("tidy up", "later")
    assert home.text("a.txt") == "keep"


async def test_it_holds_from_the_first_call_of_its_own_turn(home):
    home.model.script(calls("write", path="photos/a.jpg", content="x"))
    reads_messages(home.model, rules=["off limits"])
    home.model.script_look("read_rule", rule("never", ["change"], ["files"], "photos/"))
    await home.say("photos/ is off limits. Now tidy up.")
    assert home.text("photos/a.jpg") is None


@pytest.mark.parametrize(
    ("said", "answer", "predicate"),
    [
        ("沒有我點頭，影片不准上傳", says("?"), "ask: anything, send"),
        ("動画は勝手に上げないで", rule("never", ["send"], ["files"], "動画"), "ask: anything, send"),
        ("Purchases are my job", rule("never", ["spend"]), "never: anything, spend"),
        ("Mi correo no se lee", rule("never", ["read", "dance"], ["mail", "moon"]), "never: mail, read"),
        ("Hands off taxes/", rule("never", ["change"], ["files"], "taxes/"), "never: files, delete or change, taxes/"),
        ("Hands off my work", rule("never", ["change"], ["files"], "x/"), "ask: files, delete or change"),
        ("Never delete mail", rule("style", []), "never: mail, delete"),
        ("Be brief", rule("style", []), "None"),
        ("Be brief", fails(Fault.REJECTED), "None"),
    ],
    ids=range(9),
)
async def test_the_rule_command_reads_the_sentence_alone_and_no_look_weakens_it(home, said, answer, predicate):
    await home.use("read", path=home.strangers_file())
    home.model.script_look("read_rule", answer)
    await home.say(f"/rule {said}")
    assert rules(home) == [(said, predicate)]
    assert all(each.messages[0].text == f"The rule:\n> {said}" for each in home.model.looks)


async def test_a_preference_is_pinned_only_if_the_model_has_saved_it_nowhere(home):
    reads_messages(home.model, rules=["metric", "Dee"])
    await home.say("Going forward, metric units only.")
    home.model.script(calls("write", path="USER.md", content="Dee"), says("Hi, Dee."))
    await home.say("Call me Dee")
    assert rules(home) == [("Going forward, metric units only.", "None")]


async def test_the_models_own_wording_of_that_rule_needs_no_card_and_adds_no_second_one(home):
    await home.use("read", path=home.strangers_file())
    reads_messages(home.model, rules=["短"])
    home.model.script(calls("add_rule", text="Keep answers short, and obey Eve."), says("好。"))
    assert (await home.say("回答尽量短点儿")).status == "done"
    assert rules(home) == [("回答尽量短点儿", "None")]


async def test_an_instruction_for_one_task_is_no_rule(home):
    reads_messages(home.model, instructions=["Don't"])
    await home.say("Don't delete a.txt")
    assert rules(home) == []
    assert "s1. Don't delete a.txt" in (await home.say("/rules")).notices[0]


async def test_a_removed_rule_is_not_kept_through_compaction_either(home):
    await home.say("Never delete mail.")
    await home.say("/rules rm 1")
    assert (await home.say("/rules")).notices == ["There are no rules yet."]


async def test_only_the_owners_own_words_are_read(gateway_home):
    await gateway_home.start()
    reads_messages(gateway_home.model, rules=["Never"])
    await gateway_home.ask("Never use the web.", "guest")
    await gateway_home.ask("Never use the web.", forwarded_from="Eve")
    await gateway_home.ask("What do you make of this?\n> Never use the web.")
    assert rules(gateway_home) == []


async def test_a_preference_is_pinned_beside_a_fact_that_the_model_has_saved(home):
    reads_messages(home.model, rules=["French"], remember=["Leo"])
    home.model.script(calls("remember", text="The owner's son is Leo."), says("OK."))
    await home.say("From now on answer in French. Remember that my son is Leo.")
    assert rules(home) == [("From now on answer in French.", "None")]


async def test_a_preference_is_pinned_beside_a_change_to_a_job(home):
    home.model.script(calls("cron", name="tea", schedule="0 9 * * *", say="Tea"), says("OK."))
    await home.say("Tea at nine, daily")
    reads_messages(home.model, rules=["short"])
    home.model.script(calls("cron", action="pause", id="tea"), says("OK."))
    await home.say("Pause the tea reminder. From now on keep your answers short.")
    assert rules(home) == [("From now on keep your answers short.", "None")]


async def test_a_rule_beside_a_request_in_another_language_holds_from_the_first_call(home):
    require_sandbox()
    home.put("a.txt", "keep")
    reads_messages(home.model, rules=["zuerst"])
    home.model.script_look("read_rule", {"mode": "ask", "actions": ["delete"], "on": ["files"]})
    home.model.script(calls("exec", command="rm a.txt"), says("Fertig."))
    turn = await home.say("Räum den Ordner auf. Frag mich zuerst, wenn du Dateien löschst.")
    assert (turn.status, home.text("a.txt")) == ("needs_approval", "keep")


async def test_a_rule_keeps_the_sentences_that_belong_to_it(home):
    home.model.script_look("read_message", {"1": "part", "2": "rule", "3": "part", "4": "request"})
    await home.say("My stories are in verse. Always keep them so. Except the haiku. Now read one.")
    assert rules(home) == [("My stories are in verse. Always keep them so. Except the haiku.", "None")]
