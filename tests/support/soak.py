"""The soak: many messages over many chats, with a failing provider, a failing Telegram and random kills.

The seed fixes the messages, the order of the faults and the times between kills, but not where each kill lands.
"""

import json
import random
import re
import time
from collections import Counter
from dataclasses import dataclass, replace

from support.gateway_homes import GatewayProcess, telegram_table
from support.homes import KEY, is_held
from support.model_apis.base import ApiReply, error, use
from support.model_apis.openai_chat import OpenAIChat
from support.servers.telegram_api import LOST, refusal
from yabby.gateway.delivery.formatting import REPEAT

_TAG = re.compile(r"#[mc]\d+")
"""Matches the unique tag of a message. A tag that starts with #c asks for a command to be run."""


class FlakyModelApi(OpenAIChat):
    """A stateless model API that fails at random. It runs each message's command once, then lists the new tags."""

    def __init__(self, chance):
        super().__init__(KEY)
        self.chance, self.faults = chance, 0

    def answer(self, path, headers, body):
        reply = super().answer(path, headers, body)
        self.requests.clear()
        return reply

    def render(self, say, request):
        if not request.get("tools"):  # a second look. With no answer, the work would wait for the owner's button
            return super().render(say, request)

        def tags(role, field):
            return _TAG.findall(json.dumps([each.get(field) for each in request["messages"] if each["role"] == role]))

        new = [each for each in tags("user", "content") if each not in tags("assistant", "content")]
        if to_run := [each for each in new if "c" in each and each not in tags("assistant", "tool_calls")]:
            say = use("exec", command=f"exec 3>> alive; echo '{to_run[0]}' >> ledger; sleep 0.3")
        else:
            filler = "\n\n" + "很长的回答。" * 800 if self.chance.random() < 0.1 else ""
            say = ApiReply(f"Done: {' '.join(new)}, all of it. {'And so on. ' * 5}{filler}")
        if self.chance.random() < 0.1:
            self.faults += 1
            broken = super().render(replace(say, broken=True), request)
            choices = [
                error(429, "rate limit", retry_after="1"),
                error(500, "oops"),
                super().render(ApiReply(), request),
                broken,
            ]
            return self.chance.choice(choices)
        return replace(super().render(say, request), seconds=2 if self.chance.random() < 0.15 else 0)


@dataclass
class Outcome:
    answered: int
    commands_run: int
    commands_in_doubt: int
    marked_as_repeats: int
    provider_faults: int
    seconds: int
    faults: list


def run(folder, messages, chats, kills, seed):
    chance, began, gateway_process = random.Random(seed), time.monotonic(), GatewayProcess(folder)
    gateway_process.server.close()
    gateway_process.server, telegram, owners = (
        FlakyModelApi(random.Random(seed)),
        gateway_process.telegram,
        list(range(5000, 5000 + chats)),
    )
    gateway_process.table = telegram_table(telegram, owners)
    gateway_process.configure()
    troubles = [LOST, refusal(429, "Too Many Requests", retry_after=1), refusal(502, "Bad Gateway")]
    for method in ("sendMessage", "editMessageText", "deleteMessage", "getUpdates"):
        telegram.faults[method] = [
            chance.choice(troubles) if chance.random() < 0.04 else None for _ in range(20 * messages)
        ]
    sent = {f"#{chance.choice('mmc')}{number}": chance.choice(owners) for number in range(messages)}
    try:
        for life in range(kills + 1):
            gateway_process.launch()
            share, seconds = list(sent)[life :: kills + 1], chance.uniform(1, 10)
            for tag in share:
                telegram.say(f"Please see to {tag}.", sent[tag])
                time.sleep(seconds / len(share))
            if life < kills:
                assert gateway_process.process.poll() is None, (folder / "stderr").read_text()
                gateway_process.kill()
        deadline = time.monotonic() + 120
        while not _is_idle(gateway_process) and time.monotonic() < deadline:
            time.sleep(0.2)
        return _judge(gateway_process, sent, round(time.monotonic() - began))
    finally:
        gateway_process.close()


def _is_idle(gateway_process):
    if gateway_process.telegram.updates:
        return False
    before = len(gateway_process.telegram.messages)
    looks = (gateway_process.json("status") for _ in range(2))
    is_done = all(x["running"] and not (x["inbox"] or x["outbox"] or x["working"] or x["unfinished"]) for x in looks)
    return is_done and before == len(gateway_process.telegram.messages)


def _judge(gateway_process, sent, seconds):
    shown = [(int(each["chat_id"]), each["text"]) for each in gateway_process.telegram.messages.values()]
    replies = [(chat, text) for chat, text in shown if "Done: " in text]
    answered = {
        tag for chat, text in replies for tag in _TAG.findall(text) if sent[tag] == chat and "all of it." in text
    }
    unmarked = Counter(
        tag
        for _, text in replies
        if not text.startswith(REPEAT)
        for tag in _TAG.findall(text.partition(" …")[0].rpartition(" ")[0])
    )
    ran = Counter((gateway_process.text("ledger") or "").split())
    doubtful = {tag for _, text in shown if "outcome is unknown" in text for tag in _TAG.findall(text)}
    faults = [f"{tag} was not answered" for tag in sent if tag not in answered]
    faults += [f"{tag} ran {count} times" for tag, count in ran.items() if count > 1]
    faults += [f"{tag} never ran, and nobody was told" for tag in sent if "c" in tag and tag not in {*ran, *doubtful}]
    faults += [f"{tag} was answered {count} times without a mark" for tag, count in unmarked.items() if count > 1]
    faults += [f"the provider refused a request: {each}" for each in gateway_process.server.refused]
    if is_held(gateway_process.workspace / "alive"):
        faults.append("a command is still running")
    if "Traceback" in (gateway_process.folder / "stderr").read_text():
        faults.append("the log has a traceback")
    marked = sum(text.startswith(REPEAT) for _, text in shown)
    return Outcome(len(answered), len(ran), len(doubtful), marked, gateway_process.server.faults, seconds, faults)
