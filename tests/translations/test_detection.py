"""Which language a message, a locale or a browser shows, and what `language = "auto"` makes of it."""

import pytest

from yabby.config.owner_language import OwnerLanguage
from yabby.translations.detection import of_the_system, preferred, written_in

LOG = "\n".join(["Starting the server on the usual port", "Could not open the file because it is missing"] * 3)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("帮我整理一下", "zh-Hans"),
        ("幫我整理一下", "zh-Hant"),
        ("欸，这个怎么弄", "zh-Hans"),
        ("幫我 review 一下 this pull request", "zh-Hant"),
        ("PR 合并了吗", "zh-Hans"),
        (f"這是什麼錯誤：\n{LOG}", "zh-Hant"),
        ("Error: no space left on device\n这是什么意思", "zh-Hans"),
        ("翻译一下：這是一段繁體中文的說明與範例", "zh-Hans"),
        ("我想看「となりのトトロ」這部電影", "zh-Hant"),
        ("你好", "zh"),
        ("晚上吃香菇，皇后也在台北", "zh"),
        ("Please tidy up my downloads folder", "en"),
        ("What's the weather like today?", "en"),
        ("Peux-tu ranger mes fichiers ?", "en"),
        ("Напомни мне завтра", "en"),
        ("明日の会議の資料を準備してください", "en"),
        ("내일 회의 자료 준비해 줘", "en"),
        ("ok", None),
        ("ok thank you", None),
        ("好", None),
        ("", None),
        ("👍", None),
        ("https://example.org/how-to-read-the-news-in-english", None),
        ("https://zh.wikipedia.org/wiki/简体中文", None),
        ("/rule ask me before you delete files", None),
        ("/rule 删除文件前先问我", None),
        (LOG, None),
        ("ERROR connection refused by the upstream host", None),
        ("fatal: not a git repository (or any of the parent directories)", None),
        ("git push origin main --force", None),
        ("```\nthis is not what they wrote\n```", None),
        ("Translate this for me: 今天天气很好，我们去公园散步吧", None),
        ("Please send the report to 王小明 tomorrow", None),
        ("What does 你好 mean?", None),
    ],
)
def test_a_message_shows_its_writers_language_or_nothing(message, shown):
    assert written_in(message) == shown


@pytest.mark.parametrize(
    ("accepted", "shown"),
    [
        ("zh-CN,zh;q=0.9,en;q=0.8", "zh-Hans"),
        ("zh-TW", "zh-Hant"),
        ("ZH-hk", "zh-Hant"),
        ("zh-Hans-HK", "zh-Hans"),
        ("zh_TW.UTF-8", "zh-Hant"),
        ("en-GB,zh;q=0.5", "en"),
        ("ja, zh-Hant;q=0.5", "zh-Hant"),
        ("C.UTF-8", None),
        ("", None),
    ],
)
def test_a_list_of_locales_gives_the_first_language_that_yabby_has(accepted, shown):
    assert preferred(accepted) == shown


def test_the_systems_variables_count_in_gettexts_order():
    assert of_the_system({"LANG": "en_US.UTF-8", "LC_ALL": "zh_CN.UTF-8"}) == "zh-Hans"
    assert of_the_system({"LANG": "zh_CN.UTF-8", "LANGUAGE": "fr:zh_TW"}) == "zh-Hant"


@pytest.fixture
def new_process(tmp_path):
    return lambda **variables: OwnerLanguage.from_files({"YABBY_HOME": str(tmp_path), **variables})


def test_before_the_owner_has_written_it_is_the_browsers_language_or_the_systems(new_process):
    assert new_process().current().code == "en"
    assert new_process(LANG="zh_TW.UTF-8").current().code == "zh-Hant"
    assert new_process(LANG="zh_TW.UTF-8").current("zh-CN").code == "zh-Hans"


def test_what_the_owner_wrote_outlasts_the_process_and_outranks_the_browser(new_process):
    new_process().hear("幫我整理一下", "UTC")
    new_process().hear("ok", "UTC")
    assert new_process(LANG="en_US").current("zh-CN").code == "zh-Hant"


def test_it_takes_three_impersonal_english_messages_in_a_row_to_leave_chinese(new_process):
    pasted = "Could not open the file because it is missing"
    for message in ("幫我整理一下", pasted, pasted, "這是什麼", pasted, LOG, "ok", pasted):
        new_process().hear(message, "UTC")
        assert new_process().current().code == "zh-Hant"
    new_process().hear("Tidy up the downloads folder", "UTC")
    assert new_process().current().code == "en"


@pytest.mark.parametrize("message", ["Please tidy up my downloads folder", "Can you check the weather?"])
def test_one_english_message_in_person_leaves_chinese(new_process, message):
    new_process().hear("幫我整理一下", "UTC")
    new_process().hear(message, "UTC")
    assert new_process().current().code == "en"


def test_characters_that_both_scripts_share_keep_the_known_script_even_after_english(new_process):
    for message in ("幫我整理一下", *["Please tidy up my downloads folder"] * 3, "你好"):
        new_process().hear(message, "Asia/Shanghai")
    assert new_process().current().code == "zh-Hant"


@pytest.mark.parametrize(
    ("zone", "locale", "shown"), [("Asia/Taipei", "", "zh-Hant"), ("UTC", "zh_HK", "zh-Hant"), ("UTC", "", "zh-Hans")]
)
def test_with_no_script_known_the_zone_or_the_locale_decides(new_process, zone, locale, shown):
    new_process(LANG=locale).hear("你好", zone)
    assert new_process().current().code == shown


def test_the_setting_outranks_what_is_written(new_process, tmp_path):
    (tmp_path / "config.toml").write_text('language = "zh_TW"')
    new_process().hear("帮我整理一下", "UTC")
    assert new_process().current().code == "zh-Hant"


@pytest.mark.parametrize(
    "damage",
    ["", "[]", '{"language": "xx"}', '{"language": []}', '{"other": 1}', '{"language": "zh-Hans", "foreign": ""}'],
)
def test_a_damaged_file_counts_as_nothing_written(new_process, tmp_path, damage):
    (tmp_path / "language.json").write_text(damage)
    assert new_process().current().code == "en"
