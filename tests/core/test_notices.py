"""A notice keeps its template and values through storage, masking and erasing."""

import json

import pytest

from yabby.core.events import NoticeGiven, Unreadable
from yabby.core.notices import Notice
from yabby.core.secrets import Secrets
from yabby.features.memory.forget import Forget
from yabby.store.codec import decode, encode
from yabby.translations import language

SECRET = "example-secret-0123456789"


def saved(text):
    return NoticeGiven(text=Notice("Saved to {name}: {text}", name="MEMORY.md", text=text))


def in_chinese(text):
    return language("zh-Hans").translate(text)


def test_a_notice_is_stored_as_its_template_and_values():
    *_, payload = encode(saved("milk"))
    assert json.loads(payload)["text"] == {
        "template": "Saved to {name}: {text}",
        "values": {"name": "MEMORY.md", "text": "milk"},
    }


def test_a_stored_notice_reads_as_english_and_can_be_translated():
    text = decode(*encode(saved("{milk}"))).text
    assert text == "Saved to MEMORY.md: {milk}"
    assert "Saved" not in in_chinese(text)
    assert "{milk}" in in_chinese(text)


@pytest.mark.parametrize("text", ["Stopped.", "Saved to MEMORY.md: milk", "a {brace", "{text}"])
def test_a_notice_from_an_earlier_release_shows_as_it_was_stored(text):
    event = decode("notice_given", 1, "owner", json.dumps({"text": text}))
    assert event.text == text
    assert in_chinese(event.text) == text


@pytest.mark.parametrize(
    "stored", [{"template": "{gone}", "values": {"other": ""}}, {"template": 1, "values": {}}, {"values": {}}, 7]
)
def test_a_damaged_notice_is_an_unreadable_event(stored):
    assert isinstance(decode("notice_given", 1, "owner", json.dumps({"text": stored})), Unreadable)


def test_json_for_other_programs_has_the_english_text():
    assert saved("milk").model_dump(mode="json")["text"] == "Saved to MEMORY.md: milk"


def test_a_secret_in_a_value_is_masked_and_the_template_stays():
    masked = Secrets([("KEY", SECRET)]).masked(saved(Notice("it only looks at {what}", what=SECRET)))
    assert SECRET not in encode(masked)[-1]
    assert masked.text.template == "Saved to {name}: {text}"


def test_a_secret_that_spans_two_values_is_masked():
    notice = NoticeGiven(text=Notice("{start}{end}", start=SECRET[:12], end=SECRET[12:]))
    stored = encode(Secrets([("KEY", SECRET)]).masked(notice))[-1]
    assert SECRET[:12] not in stored
    assert SECRET[12:] not in stored


@pytest.mark.parametrize("phrase", ["zebra crossing", "MEMORY.md: zebra"])
async def test_forgetting_reaches_into_a_notice(home, phrase):
    home.session.journal.append(home.clock.now(), saved("zebra crossing"))
    await home.session.run(Forget(phrase))
    assert "zebra" not in home.everything_stored()


def test_plain_text_that_looks_like_a_stored_notice_stays_text():
    text = '{"template": "Hi {name}", "values": {"name": "Al"}}'
    assert Notice.from_column(Notice.of(text).to_column()) == text
