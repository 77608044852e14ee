"""The browser's and the local speech's speed, and how often `tts` passes its own check.

The sentences are model-written. A wrong take is made by speaking one with a few words dropped.
"""

import asyncio
import io
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from yabby.core.language.speech import compare_speech

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.agent_browser import AgentBrowser
from support.homes import Home, shared_cache
from support.servers.sites import Site
from yabby.core.tool import Meter
from yabby.features.media.models import MediaModels

FREE = Meter(lambda: None, lambda *_: None)
SENTENCES = [
    "Octopuses have three hearts, and two of them stop when the animal swims.",
    "In 1969, about 600 million people watched the landing on television.",
    "Prices rose by 4.5% last year, which is more than anyone had expected.",
    "Don't store bread in the fridge: it goes stale six times as fast.",
    "The first message on the internet was just two letters long, because the system crashed.",
    "Light from the sun takes eight minutes and twenty seconds to reach us.",
    "Marie Curie won two Nobel Prizes, in physics and in chemistry.",
    "A honeybee visits up to two thousand flowers a day.",
    "Welcome back to the channel! Today we ask why the sky is blue.",
    "The Mariana Trench is nearly eleven kilometres deep.",
    "Photosynthesis turns carbon dioxide and water into sugar and oxygen.",
    "If you enjoyed this video, tell a friend, and we will see you tomorrow.",
    "Beijing and Shanghai are four and a half hours apart by train.",
    "A language model predicts the next word, one token at a time.",
    "The meeting starts at 3:30 on the 21st of March.",
    "Glass is not a slow liquid; old windows were simply made unevenly.",
    "Tardigrades can survive without water for decades.",
    "It costs $15 a month, or $150 a year.",
    "Sound travels about four times faster in water than in air.",
    "Nobody knows exactly why we dream, but there are three main ideas.",
]


async def browser(home: Home) -> None:
    site = Site()
    site.pages["/"] = "<input aria-label=Name>" + "".join(f"<p>Item {n} <a href=/{n}>more</a>" for n in range(100))
    (surfer := AgentBrowser(home, site)).grant(site)
    times = []
    for at in range(12):
        began = time.perf_counter()
        await (surfer.do("type", "Name", text=f"word {at}") if at else surfer.do("open", url=site.url))
        times.append(time.perf_counter() - began)
    print(f"Browser: {times[0]:.1f} s to start and open a page, then {statistics.median(times[1:]):.2f} s a step")


async def speech(home: Home) -> None:
    results = [await home.use("tts", text=each, path="a.wav", verify=True) for each in SENTENCES]
    first, later = sum("written." in each for each in results), sum("more takes" in each for each in results)
    print(f"Verified at the first take: {first} of {len(SENTENCES)}; at a later one: {later}")
    print(*(each for each in results if "NOT verified" in each), sep="\n")
    models = home.app.services[MediaModels]
    voice, ear, caught, times = models.synthesizer(), models.transcriber(), 0, []
    for each in SENTENCES:
        words = each.split()
        sound = await voice.speak(" ".join(words[:3] + words[6:]), "en", None, 0, FREE)
        began = time.perf_counter()
        heard = await ear.transcribe(io.BytesIO(await voice.encode(sound, ".wav")), "a.wav", None, FREE, 1)
        times.append(time.perf_counter() - began)
        caught += not compare_speech(each, heard.text).is_good
    print(f"Caught with three words dropped: {caught} of {len(SENTENCES)}")
    print(f"Hearing one sentence, with its language detected: {statistics.median(times):.1f} s")


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        home.environment = {**os.environ, **home.environment, "YABBY_CACHE": shared_cache()}
        await browser(home)
        await speech(home)
        await home.close()


asyncio.run(main())
