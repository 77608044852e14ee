"""Text files as Notepad and Excel save them."""

import pytest

from yabby.core.text_file import EncodingError, decode
from yabby.features.memory.forget import Forget
from yabby.testing import calls

WESTERN = "Name,City\r\nBob,Rome\r\nZoë,Köln\r\nRenée,Genève – 5 €\r\n"
CHINESE = "姓名,城市\r\nBob,Rome\r\n张三,北京\r\n李四,上海\r\n"
TRADITIONAL = "姓名,城市\r\nBob,Rome\r\n張三,台北\r\n李四,高雄\r\n"
FILES = [
    (WESTERN, "cp1252", "Windows-1252", "José,Málaga"),
    (CHINESE, "gbk", "GBK", "王五,广州"),
    (TRADITIONAL, "cp950", "Big5", "王五,台南"),
    (f"\ufeff{CHINESE}", "utf-16-le", "UTF-16", "王五,😀"),
    (f"\ufeff{WESTERN}", "utf-16-be", "UTF-16", "王五,😀"),
    (WESTERN, "utf-16-le", "UTF-16", "王五,😀"),
]


@pytest.mark.parametrize(("text", "codec", "name", "new"), FILES, ids=range(len(FILES)))
async def test_a_file_is_read_and_changed_in_its_own_encoding(home, text, codec, name, new):
    path, plain = home.put("a.csv", text.encode(codec)), text.removeprefix("\ufeff").replace("\r\n", "\n")
    assert await home.use("read", path="a.csv") == f"[Its encoding is {name}.]\n{plain}"
    assert name in await home.use("edit", path="a.csv", old_text="Bob,Rome\n", new_text=f"{new}\n")
    assert path.read_bytes() == text.replace("Bob,Rome", new).encode(codec)
    assert name in await home.use("write", path="a.csv", content=plain)
    await home.use("write", path="a.csv", content=f"{new}\n", append=True)
    assert path.read_bytes() == f"{text}{new}\r\n".encode(codec)


@pytest.mark.parametrize(("text", "codec"), [(WESTERN, "cp1252"), (CHINESE, "gbk")])
async def test_a_character_that_the_encoding_lacks_is_refused(home, text, codec):
    path = home.put("a.csv", text.encode(codec))
    await home.use("read", path="a.csv")
    assert "cannot hold “😀”" in await home.use("edit", path="a.csv", old_text="Bob", new_text="😀")
    assert "cannot hold “😀”" in await home.use("write", path="a.csv", content="😀")
    assert path.read_bytes() == text.encode(codec)


@pytest.mark.parametrize("codec", ["utf-16", "gbk"])
async def test_memory_is_in_the_prompt_and_is_added_to_searched_and_erased_in_its_encoding(home, codec):
    path = home.put("MEMORY.md", "- 我的牙医是林医生\r\n".encode(codec))
    home.model.script(calls("remember", text="我的猫叫小白"))
    await home.say("hello")
    assert "林医生" in home.model.requests[0].system_text
    assert path.read_bytes() == "- 我的牙医是林医生\r\n- 我的猫叫小白\r\n".encode(codec)
    assert "林医生" in await home.use("memory_search", query="牙医")
    await home.session.run(Forget("林医生"))
    assert path.read_bytes() == "- 我的猫叫小白\r\n".encode(codec)


def test_one_chinese_line_after_many_plain_ones_is_enough():
    text = "a,b\n" * 90_000 + "会议记录,3\n"
    assert decode(text.encode("gbk")).text == text


def test_damaged_utf8_is_not_taken_for_another_encoding():
    with pytest.raises(EncodingError, match="UTF-8, but line 2"):
        decode("我的牙医是林医生\n".encode() + b"caf\xe9\n")


@pytest.mark.parametrize("codec", ["gbk", "utf-16"])
def test_piped_chat_is_decoded_and_says_how(cli_home, codec):
    done = cli_home.run(stdin="你好，今天的天气怎么样\r\n".encode(codec))
    assert "今天的天气怎么样" in str(cli_home.server.requests[-1])
    assert "The input was read as" in done.stderr


def test_doctor_names_a_file_that_the_agent_cannot_use(cli_home):
    cli_home.put("MEMORY.md", "- 我的牙医\r\n".encode("utf-16"))
    cli_home.put("SOUL.md", b"\0\1\2\xff")
    said = cli_home.run("doctor", "--offline").stdout
    assert "MEMORY.md is read as UTF-16" in said
    assert f"cannot use {cli_home.workspace}/SOUL.md" in said


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("状态,时间\r\nTODO,5", "gbk"),
        ("Item,Price\nTea,£3\nCake,£4\n", "cp1252"),
        ("café", "cp1252"),
        ("Привет, как дела сегодня\n", "cp1251"),
    ],
)
def test_a_short_file_is_read_as_it_was_meant(text, codec):
    assert decode(text.encode(codec)).text == text


async def test_only_ascii_is_added_to_a_file_of_mixed_encodings(home):
    path = home.put("a", data := "我的牙医是林医生 TODO\n".encode() + b"caf\xe9\n")
    assert "only ASCII" in await home.use("edit", path="a", old_text="TODO", new_text="完成")
    assert "only ASCII" in await home.use("write", path="a", content="完成", append=True)
    await home.use("edit", path="a", old_text="TODO", new_text="DONE")
    assert path.read_bytes() == data.replace(b"TODO", b"DONE")
