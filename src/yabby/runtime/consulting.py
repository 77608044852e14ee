"""Model calls beside the conversation, with no tools: summaries, the memory flush and reflection."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.resources import files

from yabby.core.events import ModelConsulted
from yabby.core.protocols import Clock, ModelError
from yabby.core.request import Request, UserMessage, aside
from yabby.core.text import cut_middle, estimate_tokens
from yabby.core.values import Fault, Words
from yabby.runtime.agent import Agent
from yabby.runtime.watcher import Watcher

_PAUSES = (1.0, 4.0)


@cache
def _task(purpose: str) -> str:
    return (files(__package__) / "prompts" / f"{purpose}.md").read_text("utf-8").strip()


def portions(texts: Iterable[str], tokens: int) -> Iterator[str]:
    """`texts` in order, in pieces of at most `tokens`. One that is too long by itself loses its middle."""
    portion: list[str] = []
    size = 0
    for text in texts:
        head, left_out, tail = cut_middle(text, tokens)
        text = f"{head}\n[{left_out:,} characters are left out]\n{tail}" if left_out else text
        if portion and size + estimate_tokens(text) > tokens:
            yield "\n".join(portion)
            portion, size = [], 0
        portion.append(text)
        size += estimate_tokens(text)
    if portion:
        yield "\n".join(portion)


class _Quiet(Watcher):
    def notice(self, text: str) -> None:
        pass


class Consultant:
    def __init__(self, agent: Agent, clock: Clock, append: Callable[..., None]) -> None:
        self._agent, self._clock, self._append = agent, clock, append

    async def ask(self, purpose: str, material: str, first: str | None = None) -> str:
        """`purpose` names the prompt. It tries `first`, then the agent's models. Raises the last `ModelError`."""
        request = aside(_task("aside"), self._agent.secrets.mask(f"{material}\n\n{_task(purpose)}"))
        *others, last = dict.fromkeys([first or self._agent.models[0], *self._agent.models])
        for model in others:
            try:
                return await self._try(model, purpose, request)
            except ModelError:
                continue
        for pause in _PAUSES:
            try:
                return await self._try(last, purpose, request)
            except ModelError as error:
                if error.fault is not Fault.PASSING:
                    raise
                await self._clock.sleep(pause)
        return await self._try(last, purpose, request)

    async def _try(self, reference: str, purpose: str, request: Request) -> str:
        model = self._agent.open_model(reference)
        reply = await model.complete(model.fit(request), _Quiet())
        text = "\n".join(each.text for each in reply.parts if isinstance(each, Words)).strip()
        asked = "".join(each.text for each in request.messages if isinstance(each, UserMessage))
        facts = {"purpose": purpose, "model": reference, "usage": reply.usage, "instructions": request.system_text}
        self._append(ModelConsulted.model_validate({**facts, "asked": asked, "answer": text}))
        if not any(map(str.isalnum, text)):
            raise ModelError(Fault.EMPTY, "its reply was empty")
        return self._agent.secrets.mask(text)
