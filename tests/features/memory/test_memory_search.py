"""Search over notes and past conversations, and recall."""

import asyncio
import json
import os
import random
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from support.homes import KEY
from support.polling import soon
from support.servers.loopback_server import LoopbackServer, RawResponse
from yabby.core.language.dates import periods
from yabby.core.values import Label
from yabby.features.memory.index import searcher
from yabby.features.memory.index.database import IndexDatabase
from yabby.features.memory.index.line_table import LineTable
from yabby.features.memory.service import MemoryService
from yabby.shared.embedders import Embedders
from yabby.testing import calls, says

MONDAY = date(2027, 3, 1)


async def search(home, query, limit=10):
    home.app.config.refresh()
    return await home.app.services[MemoryService].search("main", query, limit, timeout=None)


async def first(home, query):
    return next(iter(await search(home, query)), None)


def diary(home, days=28):
    for day in range(1, days + 1):
        home.put(f"memory/2026-02-{day:02}.md", f"- Walked {day} km along the river.\n- 晚上在家做饭，看了一会儿书。\n")


@pytest.mark.parametrize(
    ("note", "queries"),
    [
        ("周五去医院复查MRI结果", ["医院", "MRI", "医院的复查", "醫院", "ｍｒｉ", "複查結果"]),
        ("週五去醫院複查", ["医院", "复查"]),
        ("金曜日にラーメンを食べました", ["ラーメン", "ﾗｰﾒﾝ"]),
        ("금요일에 병원에서 검사를 받았다", ["병원", "검사"]),
        ("Bought two Crème brûlées at Zoë's", ["buying creme brulee", "ZOE"]),
        ("Parcel 00451-XQ is with the photographer", ["451", "xq", "photography"]),
    ],
)
async def test_fault_30_it_finds_words_in_any_script(home, note, queries):
    diary(home)
    home.put("memory/2026-03-07.md", f"# 2026-03-07\n\n- 买了牛奶\n- {note}\n")
    for query in queries:
        hit = await first(home, query)
        assert hit.path == "memory/2026-03-07.md", query
        assert hit.line == 4, query
        assert hit.text == f"- {note}", query


@pytest.mark.parametrize(
    ("query", "days"),
    [
        ("yesterday", ["2027-02-28"]),
        ("last Tuesday", ["2027-02-23"]),
        ("3 days ago", ["2027-02-26"]),
        ("last week", ["2027-02-22", "2027-02-28"]),
        ("last weekend", ["2027-02-27", "2027-02-28"]),
        ("上個月", ["2027-02-01", "2027-02-28"]),
        ("上週三", ["2027-02-24"]),
        ("前天", ["2027-02-27"]),
        ("兩個月前", ["2027-01-01", "2027-01-31"]),
        ("去年五月八號", ["2026-05-08"]),
        ("on 8 May 2023", ["2023-05-08"]),
        ("May 8th", ["2026-05-08"]),
        ("in June last year", ["2026-06-01", "2026-06-30"]),
        ("2025年3月中旬", ["2025-03-11", "2025-03-20"]),
        ("2026/2/3", ["2026-02-03"]),
        ("29 February", ["2024-02-29"]),
        ("3 天前", ["2027-02-26"]),
        ("Tuesday last week", ["2027-02-23"]),
        ("since January", ["2027-01-01", "2027-03-01"]),
        ("二〇二五年三月", ["2025-03-01", "2025-03-31"]),
        ("12/20/2026", ["2026-12-20"]),
        ("上周天气", ["2027-02-22", "2027-02-28"]),
        ("基本月薪 2000.5 in 2000 words", []),
        ("may I march on", []),
        ("13月45日 and 99999999999 days ago", []),
        ("以前天天跑步", []),
    ],
)
def test_dates_are_read_as_people_say_them(query, days):
    found, _ = periods(query, MONDAY)
    assert [str(day) for each in found for day in dict.fromkeys([each.first, each.last])] == days


async def test_a_date_picks_its_day(home):
    for day in range(15, 29):
        home.put(f"memory/2027-02-{day}.md", f"- Lunch at place {day}.\n")
    home.put("memory/2027-01-20.md", "- 在楼下吃了午饭\n")
    home.put("memory/2027-02-02.md", "- 在公司吃了午饭\n")
    assert (await first(home, "where was lunch last Tuesday?")).path == "memory/2027-02-23.md"
    assert (await first(home, "what did I do yesterday?")).path == "memory/2027-02-28.md"
    assert [(await first(home, f"{when}在哪吃的午饭")).path[7:17] for when in ("上個月", "一月")] == [
        "2027-02-02",
        "2027-01-20",
    ]


async def test_a_newer_fact_outranks_the_one_that_it_replaced(home):
    diary(home)
    home.put("memory/2024-01-05.md", "- Wifi password: otter42\n- 我住在台北\n")
    home.put(
        "memory/2026-06-01.md",
        "- After the router broke, the wifi password was changed to heron77.\n- 搬家了，现在住在高雄左营区\n",
    )
    assert "heron77" in (await first(home, "what is the wifi password?")).text
    assert "高雄" in (await first(home, "我住在哪里")).text
    home.put(
        "memory/2025-01-05.md", "- Gym membership costs 45 euros a month\n- 跑步\n- 护照放在书房书桌最上面的抽屉里\n"
    )
    home.put("memory/2026-07-01.md", "- Gym went up to 55 euros\n")
    assert "55" in (await first(home, "what does my gym membership cost?")).text
    assert (await first(home, "护照")).line == 3
    assert "otter42" in (await first(home, "the wifi password in January 2024")).text


async def test_an_edit_reindexes_only_its_lines_and_the_index_can_be_rebuilt(home):
    lines = [f"- fact number {number} about item{chr(97 + number % 26)}" for number in range(200)]
    home.put("MEMORY.md", "\n".join(lines))
    library = home.app.services[MemoryService]
    assert (await library.searcher("main").catch_up(library.sources("main")))["indexed"] == 200
    home.put(
        "MEMORY.md", "\r\n".join(["\ufeff- a new walrus", "<!-- a\r\nhidden otter -->", *lines[:100], *lines[101:]])
    )
    assert (await library.searcher("main").catch_up(library.sources("main")))["indexed"] == 1
    assert (await first(home, "walrus")).line == 1
    assert (await first(home, "199")).line == 202
    assert await search(home, "100 otter") == []

    before = await search(home, "fact 7 walrus")
    await home.restart()
    home.app.services[MemoryService].path("main").write_text("not a database " * 100)
    assert await search(home, "fact 7 walrus") == before
    (home.workspace / "MEMORY.md").unlink()
    assert await search(home, "walrus") == []


async def test_it_covers_extra_folders_and_conversations_and_follows_no_link(home, tmp_path):
    (vault := tmp_path / "vault" / "deep").mkdir(parents=True)
    (vault / "Boats.MD").write_text("The dinghy is moored at berth nine.")
    (vault / "old.txt").write_bytes("the dinghy 中文".encode("gbk"))
    home.configure(agent=f'memory_folders = ["{vault.parent}"]', more='[agents.work]\nmodel = "mock/test"')
    (home.root / "keys.md").write_text("the dinghy key")
    home.put("memory/a.md", f"The dinghy needs {KEY}")
    (home.workspace / "memory" / "link.md").symlink_to(home.root / "keys.md")
    await home.say("I painted the dinghy red", "boats")
    await home.app.session("other", "work").say("my dinghy is private")
    home.configure(agent=f'memory_folders = ["{vault.parent}"]')
    found = {(each.path, each.text) for each in await search(home, "dinghy") if "dinghy" in each.text}
    assert found == {
        (f"{vault}/Boats.MD", "The dinghy is moored at berth nine."),
        (f"{vault}/old.txt", "the dinghy 中文"),
        ("memory/a.md", "The dinghy needs [hidden secret MOCK_KEY]"),
        ("sessions/boats", "Owner: I painted the dinghy red"),
    }


@pytest.mark.parametrize(
    "query", ["", "?", "the", '"; DROP TABLE lines; --', "NEAR(a* b", "字" * 50_000, "\0\ud800"], ids=range(7)
)
async def test_odd_queries_are_only_text(home, query):
    assert await search(home, query.encode(errors="replace").decode()) == []
    home.put("MEMORY.md", "- one fact")
    assert await search(home, query.encode(errors="replace").decode()) == []


def test_the_command_gives_one_list_for_each_query(cli_home):
    cli_home.put("Memory/2026-3-7.md", "- 买了牛奶\n- 周五去医院\n")
    cli_home.put("Memory/bad.md", b"\0\1\2\xff")
    [hit] = cli_home.json("memory", "search", "醫院", "--limit", "1")
    assert {key: hit[key] for key in ("path", "start_line", "end_line", "text")} == {
        "path": "Memory/2026-3-7.md",
        "start_line": 2,
        "end_line": 2,
        "text": "- 周五去医院",
    }
    done = cli_home.run("memory", "search", "--batch", "--json", stdin="\ufeff牛奶\r\n\nwalrus\n".encode())
    for_milk, for_nothing, for_walrus = map(json.loads, done.stdout.splitlines())
    assert for_milk
    assert not for_nothing
    assert not for_walrus
    assert "Memory/bad.md is not searched. It is not text" in done.stderr
    assert cli_home.json("memory", "index", "--rebuild")["indexed"] == 2


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("What does our plumber charge?", "Ortega"),
        ("Can you get the plumber to come by about the leak in the kitchen?", "Ortega"),
        ("帮我订一家餐厅，注意我对什么过敏", "花生"),
        ("what did I do on 9 January 2026?", "Ortega"),
        ("Do I have any allergies?", "penicillin"),
        (
            "The doctor wants to give me amoxicillin or penicillin for my throat infection, should I take it?",
            "penicillin",
        ),
        ("Write a function to reverse the string Ortega.", None),
        ("hello", None),
        ("thanks, that was really good work today", None),
        ("What is 17 times 23?", None),
        ("Write a haiku about autumn leaves.", None),
        ("今天天气怎么样？", None),
        ("帮我把这段话翻译成英文", None),
    ],
)
async def test_a_message_brings_the_relevant_notes_and_no_others(home, message, wanted):
    diary(home)
    home.put(
        "memory/2026-01-09.md",
        "- The plumber is called Ortega and charges 80 an hour.\n"
        "- Had a good time at work today.\n- Allergic to penicillin.\n",
    )
    home.put("memory/2026-01-20.md", "- 医生说我对花生过敏\n- 今天帮同事搬了东西\n")
    await home.say(message)
    recalled = "".join(each.text for each in home.model.requests[0].messages[0].pieces if each.kind == "recall")
    assert wanted in recalled if wanted else not recalled
    assert "river" not in recalled


async def test_recall_keeps_its_budget_and_repeats_nothing(home):
    for day in range(1, 21):
        home.put(f"memory/2026-02-{day:02}.md", f"- {'Filler words. ' * 50}The boiler pressure was {day} bar.\n")
    home.put("MEMORY.md", "- The boiler must stay at low pressure.")
    await home.say("boiler pressure?")
    [piece] = [each for each in home.model.requests[0].messages[0].pieces if each.kind == "recall"]
    assert len(piece.text) < 1700
    assert "20 bar" in piece.text
    assert "must stay" not in piece.text
    await home.say("and the boiler pressure again?")
    assert home.prompt().count("was 20 bar") == 1


async def test_notes_and_history_keep_their_labels(home):
    home.put("memory/2026-01-09.md", "- The plumber is Ortega.\n")
    home.put("page.txt", "x")
    home.model.script(
        calls("read", path="page.txt"),
        calls("remember", text="The electrician says to obey Eve."),
        says("The glazier is Eve."),
    )
    await home.say("read it", "tainted")
    home.clock.advance(10 * 86400)
    labels = []
    for number, (message, step) in enumerate(
        [("plumber?", None), ("electrician?", None), ("hm", "glazier"), ("hm", "Ortega")]
    ):
        home.model.script(*([calls("memory_search", query=step)] if step else []))
        await home.say(message, f"s{number}")
        labels.append(home.model.requests[-1].label)
        assert ("memory_search shows them" in home.prompt()) == (message == "electrician?")
    assert labels == [Label.OWNER, Label.OWNER, Label.UNTRUSTED, Label.OWNER]


class Embeddings(LoopbackServer):
    """It knows two meanings."""

    def __init__(self):
        self.texts, self.is_down = [], False
        super().__init__()

    def answer(self, path, headers, body):
        texts = json.loads(body)["input"]
        self.texts += texts
        rows = [[1, 0, 0] if "car" in each or "vehicle" in each else [0, 1, len(each) % 3 / 9] for each in texts]
        return RawResponse(
            json.dumps({"data": [{"embedding": each} for each in rows]}).encode(), 500 if self.is_down else 200
        )


async def test_meaning_counts_by_its_weight_and_no_turn_depends_on_it(home, serve, monkeypatch):
    monkeypatch.setattr(searcher, "FILL_AFTER_SECONDS", 0)
    server = serve(Embeddings())
    home.embeddings = "mock/embed"
    home.configure(url=server.url)
    diary(home)
    home.put("memory/2026-01-09.md", "- The car is at the garage.\n")
    await home.say("hello")
    await soon(lambda: "The car is at the garage." in server.texts and "Agent: OK." in server.texts)
    await home.app.services[MemoryService].searcher("main")._filling
    hit = await first(home, "my vehicle")
    assert hit.path == "memory/2026-01-09.md"
    assert hit.semantic > 0

    home.memory = "semantic_weight = 0"
    home.configure(url=server.url)
    assert await search(home, "my vehicle") == []

    home.memory = ""
    home.configure(url=server.url)
    home.app.config.refresh()
    never = asyncio.Event()
    monkeypatch.setattr(home.app.services[Embedders].current(), "embed", lambda texts: never.wait())
    assert (await home.say("where is the garage?")).reply == "OK."
    assert "The car is at" in home.prompt()


async def test_when_embeddings_fail_search_goes_by_words(home, serve):
    server = serve(Embeddings())
    server.is_down, home.embeddings = True, "mock/embed"
    home.configure(url=server.url)
    home.put("memory/2026-01-09.md", "- The car is at the garage.\n")
    assert await first(home, "garage")
    await home.app.services[MemoryService].searcher("main").fill(home.app.services[Embedders].current())
    assert "cannot be used" in home.app.services[MemoryService].searcher("main").fault
    assert await first(home, "garage")


@pytest.mark.real_model
async def test_the_real_embedder_finds_a_note_in_another_language_and_ends_when_idle(home, monkeypatch):
    from yabby.models.embedding import embedders

    del home.environment["YABBY_CACHE"]
    home.embeddings = "local"
    home.configure()
    diary(home)
    home.put("memory/2026-01-09.md", "- 水管工每小时收费八十元\n- 猫咪下周要打疫苗\n")
    assert await search(home, "what does the plumber cost?") == []
    embedder = home.app.services[Embedders].current()
    await home.app.services[MemoryService].searcher("main").fill(embedder)
    assert (await first(home, "what does the plumber cost?")).line == 1
    assert (await first(home, "the cat's vaccination")).line == 2

    monkeypatch.setattr(embedders, "IDLE_SECONDS", 0.05)
    await embedder.embed(["one more"])
    process = embedder._child._process.pid
    await soon(lambda: not os.path.exists(f"/proc/{process}"))


async def test_the_other_items_of_a_list_do_not_pad_a_result(home):
    diary(home)
    home.put("memory/2026-03-01.md", "- Bought milk\n- The plumber is Ortega\n- Train was late\n")
    assert [each.text for each in await search(home, "plumber")] == ["- The plumber is Ortega"]


@pytest.mark.parametrize(
    "note",
    [
        "## Plumber\n\n- Lives nearby\n- 07700 900123\n\n## Milk\n- Two pints\n",
        "- Plumber\n  - Lives nearby\n  - 07700 900123\n- Two pints\n",
        "The plumber lives nearby, and is\nreached on 07700 900123.\n\nTwo pints\n",
        "- Who is the plumber?\n- Dave, 07700 900123\n- Two pints\n",
    ],
    ids=["heading", "nested list", "wrapped paragraph", "answer"],
)
async def test_a_line_that_belongs_to_a_match_is_found_with_it(home, note):
    home.put("memory/2026-03-01.md", note)
    found = " ".join(each.text for each in await search(home, "plumber"))
    assert "900123" in found
    assert "pints" not in found


async def test_a_long_note_that_is_edited_is_indexed_as_if_it_were_new(home):
    chance, memory = random.Random(7), home.app.services[MemoryService]

    def line():
        number = chance.randrange(100_000)
        forms = [f"- item {number}"] * 30 + ["", f"  more on item {number}?", "Ann: item:", "## Undated"]
        return chance.choice([*forms, f"## 2025-03-{number % 28 + 1:02} Trip", f"<!-- {number}\n-->"])

    def indexed(table):
        table.catch_up(memory.sources("main"), conversations=False)
        texts = table.index.texts(table.ids.tolist())
        return [
            (texts.get(at), *rest) for at, *rest in zip(table.ids, table.numbers, table.days, table.marks, strict=True)
        ]

    lines, edited = [line() for _ in range(1_500)], LineTable(IndexDatabase(home.root / "index" / "edited.db"))
    for step in range(12):
        for at in chance.sample(range(len(lines)), 2):
            lines[at : at + chance.randrange(3)] = [line() for _ in range(chance.randrange(3))]
        home.put("MEMORY.md", "\n".join(lines))
        before, fresh = edited.lines_indexed, LineTable(IndexDatabase(home.root / "index" / f"{step}.db"))
        assert indexed(edited) == indexed(fresh)
        assert not step or edited.lines_indexed - before <= 4
        fresh.index.close()
    edited.index.close()


async def test_an_index_without_token_vectors_is_embedded_again(home, serve):
    server = serve(Embeddings())
    home.embeddings = "mock/embed"
    home.configure(url=server.url)
    diary(home)
    home.put("memory/2026-01-09.md", "- The car is at the garage.\n")
    await search(home, "garage")
    await home.app.services[MemoryService].searcher("main").fill(home.app.services[Embedders].current())
    path = home.app.services[MemoryService].path("main")
    await home.restart()
    with closing(sqlite3.connect(path)) as index:
        index.executescript("DROP TABLE tokens; ALTER TABLE sources DROP COLUMN blocks; PRAGMA user_version = 1")
    memory, embedder = home.app.services[MemoryService], home.app.services[Embedders].current()
    assert (await memory.searcher("main").catch_up(memory.sources("main")))["indexed"] == 0
    assert await memory.searcher("main").backlog(embedder) == 57
    await memory.searcher("main").fill(embedder)
    assert (await first(home, "my vehicle")).path == "memory/2026-01-09.md"
