"""How fast the gateway stops a command and answers, against the tests' loopback model and Telegram.

.venv/bin/python benchmarks/gateway.py
"""

import json
import statistics
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.gateway_homes import TOKEN, GatewayProcess
from support.model_apis.base import ApiReply, use
from support.polling import until

TICKING = "while true; do echo . >> ticks; sleep 0.01; done"
MANY_FILES = "mkdir many; cd many; for n in $(seq 50000); do echo $n > $n; done; touch ../made"


def chat(served: GatewayProcess, session: str) -> None:
    body = {"model": "main", "user": session, "messages": [{"role": "user", "content": "hello"}]}
    url, headers = f"{served.remote.url}/v1/chat/completions", {"Authorization": f"Bearer {TOKEN}"}
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        urllib.request.Request(url, json.dumps(body).encode(), headers)
    ).read()


def seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def stop(served: GatewayProcess, meanwhile: Callable[[], object] = lambda: None) -> tuple[float, float]:
    """From the word to the command's last sign of life, and to the answer."""
    ticks = served.workspace / "ticks"
    ticks.unlink(missing_ok=True)
    served.telegram.messages.clear()
    served.server.script(use("exec", command=TICKING))
    served.telegram.say("go")
    until(ticks.exists)
    meanwhile()
    said = time.time()
    served.telegram.say("stop")
    until(lambda: any("Stopped" in each for each in served.telegram.shown()))
    return max(0, ticks.stat().st_mtime - said), time.time() - said


def main(served: GatewayProcess) -> None:
    served.serve()
    chat(served, "warm")
    print(f"API turn: {statistics.median(seconds(lambda n=n: chat(served, f'a{n}')) for n in range(51)):.3f} s")
    print(
        f"Terminal turn: {statistics.median(seconds(lambda: served.run('agent', '-m', 'hi')) for _ in range(11)):.2f} s"
    )
    print(
        "Stop, slowest of 10: ended after {:.2f} s, told after {:.2f} s".format(
            *map(max, zip(*(stop(served) for _ in range(10)), strict=True))
        )
    )

    slow = replace(served.server.render(ApiReply("OK."), {"model": "test"}), seconds=1)
    served.server.script(*[slow] * 200)
    with ThreadPoolExecutor(200) as pool:
        took = seconds(lambda: list(pool.map(lambda n: chat(served, f"b{n}"), range(200))))
        print(f"200 one-second turns: {took:.1f} s")

        def install() -> None:
            served.server.script(use("exec", command=MANY_FILES))
            pool.submit(chat, served, "install")
            until((served.workspace / "made").exists)
            time.sleep(0.5)

        print(
            "Stop while 50,000 new files are scanned: ended after {:.2f} s, told after {:.2f} s".format(
                *stop(served, install)
            )
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = GatewayProcess(Path(folder))
        try:
            main(home)
        finally:
            home.close()
