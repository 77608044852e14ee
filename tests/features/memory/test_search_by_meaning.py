"""Search and recall with the real embedding model."""

import pytest

from yabby.features.memory.service import MemoryService
from yabby.shared.embedders import Embedders

pytestmark = pytest.mark.real_model

NOTES = {
    "2025-01-05": "- Wifi password: otter42\n- 我住在台北\n- Gym membership costs 45 euros a month\n",
    "2026-01-09": "- Doctor put me on tablets for my thyroid\n- Invoice 88213 is paid\n- 周末去爬山了\n",
    "2026-02-03": "- Medicine Hat is a town in Alberta, said the quiz\n- 冰箱里还有半个西瓜\n- Invoice 88231 is open\n",
    "2026-03-12": "- 车停在地下二层C区\n- Painted the fence\n- Ortega fixed the tap\n",
    "2026-06-01": "- After the router broke, the wifi password was changed to heron77.\n- 搬家了，现在住在高雄左营区\n",
    "2026-06-05": f"- Standup is at 9:30\n\n{'We argued about the plan again. ' * 28}The storage unit code is 5512.\n",
    "2026-06-20": "- Standup moved to 10:00\n- Oleksandr sells used bikes\n- Gym locker code is 3391\n",
    "2026-07-01": "- Gym went up to 55 euros\n- Library closes early on Fridays\n- 同事送了一盆绿萝\n",
}


@pytest.fixture
async def embedded_home(home):
    del home.environment["YABBY_CACHE"]
    home.embeddings = "local"
    home.configure()
    for day, text in NOTES.items():
        home.put(f"memory/{day}.md", text)
    for day in range(1, 29):
        home.put(f"memory/2026-04-{day:02}.md", f"- Walked {day} km along the river.\n- 看了第{day}集电视剧\n")
    memory = home.app.services[MemoryService]
    await memory.searcher("main").catch_up(memory.sources("main"))
    await memory.searcher("main").fill(home.app.services[Embedders].current())
    return home


async def texts(home, query):
    return [each.text for each in await home.app.services[MemoryService].search("main", query, 10, None)]


async def test_meaning_outweighs_a_stray_word_and_not_a_name_a_number_a_date_or_a_newer_fact(embedded_home):
    firsts = {
        "what medicine do I take for my hormone condition?": "thyroid",
        "where did I park the car?": "地下二层",
        "Ortega": "Ortega",
        "can you remind me who oleksandr is and how i know them": "Oleksandr",
        "what time is standup?": "10:00",
        "what is the storage unit code?": "5512",
        "invoice 88231": "88231",
        "invoice 88213": "88213",
        "how far did I walk on 17 April 2026?": "17 km",
        "what is the wifi password?": "heron77",
        "我住在哪里": "高雄",
        "what does my gym membership cost?": "55",
        "the wifi password in January 2025": "otter42",
    }
    for query, wanted in firsts.items():
        assert wanted in (await texts(embedded_home, query))[0], query
    assert await texts(embedded_home, "Ortega") == ["- Ortega fixed the tap"]
    assert await texts(embedded_home, "quantum chromodynamics") == []
    assert await texts(embedded_home, "who is Zbigniew?") == []

    embedded_home.put("memory/2026-08-01.md", "- The ferry leaves from pier nine\n")
    assert "pier nine" in (await texts(embedded_home, "which quay do I go to for the ferry tomorrow morning?"))[0]


async def test_a_paraphrase_brings_its_note_unasked_and_other_messages_bring_none(embedded_home, monkeypatch):
    await embedded_home.restart()  # the model must start again, as after a pause
    monkeypatch.setattr("yabby.models.embedding.embedders.START_SECONDS", 60)
    messages = {"where did I park my car?": "地下二层", "Write a limerick about a walrus.": "", "good morning!": ""}
    for number, (message, wanted) in enumerate(messages.items()):
        await embedded_home.say(message, str(number))
        recalled = "".join(embedded_home.model.requests[-1].pieces("recall"))
        assert wanted in recalled if wanted else not recalled, message
        assert "river" not in recalled
