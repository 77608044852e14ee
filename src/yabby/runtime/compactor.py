"""`Compactor`: frees space in the context window, by cutting old tool output and then by summarising."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from yabby.core.events import (
    Compacted,
    CompactionFailed,
    Event,
    MessageReceived,
    ModelConsulted,
    NoticeGiven,
    OutputsPruned,
)
from yabby.core.links import links_in
from yabby.core.notices import Notice
from yabby.core.prompt import context_budget, instructions
from yabby.core.prompt.render import READ_BACK_TOOL, render
from yabby.core.prompt.request import AssistantMessage, Message, Request, ToolMessage, UserMessage
from yabby.core.protocols import Clock, ModelError
from yabby.core.text import cut_middle, one_line, quote
from yabby.core.tool import ToolError
from yabby.core.values import Call, Fault, Label, Words
from yabby.runtime.agent import Agent
from yabby.runtime.prompt_updates import prompt_updates
from yabby.runtime.second_looks.caller import SecondLooks
from yabby.runtime.second_looks.instructions import catch_up
from yabby.runtime.side_calls import SideCalls, portions
from yabby.runtime.tools.toolbox import FindTools, unwrapped
from yabby.store.journal import Journal

MAX_FLUSHED = 20
_SMALLEST_PORTION = 500
_SMALLEST_WINDOW = 3_000
_SURELY_A_WINDOW = 7_000
_BULLET = re.compile(r"^\s*[-*•] +(\S.*)", re.M)


@dataclass
class Compactor:
    _agent: Agent
    _journal: Journal
    _clock: Clock
    _append: Callable[..., None]
    _side_calls: SideCalls
    _looks: SecondLooks

    async def before(self, model: str, request: Request) -> bool:
        """Shrink the context if it is full, and return whether anything was appended.

        A summary that has failed is not tried again until the next turn.
        """
        window, state = self._agent.usable_window(model), self._journal.state
        if pruned := context_budget.outputs_to_prune(request, window) or self._stale_outputs(request):
            self._append(pruned)
            return True
        if state.turn.compaction_failed or not context_budget.is_full(request, window, state.measured_tokens):
            return False
        kept = context_budget.messages_to_keep(request, window)
        gone = _messages_to_summarise(request, kept)
        is_few = len(gone) < context_budget.MAX_MESSAGES // 4
        if is_few and sum(each.size for each in gone) < window / 20:
            return False  # so small a summary would have to be repeated at the next step
        return await self._compact(request, kept, model, window)

    def _stale_outputs(self, request: Request) -> OutputsPruned | None:
        """Nothing forces this cut, so it is made only if the model can read the results again."""
        can_read_back = READ_BACK_TOOL in self._agent.toolbox.tools
        return context_budget.stale_outputs(request, _is_guidance) if can_read_back else None

    async def after_overflow(self, model: str) -> None:
        """Shrink the context after a refused request: the window is smaller than stated, or the estimate is low."""
        request = render(self._journal.events)
        overflows, size = self._journal.state.turn.overflows, request.size
        window = min(self._agent.usable_window(model), size if overflows == 1 else int(0.8 * size))
        if overflows > 1 or window > _SURELY_A_WINDOW:  # one refusal of a short request may be a provider's slip
            self._agent.real_windows[model] = max(window, _SMALLEST_WINDOW)
        if pruned := context_budget.outputs_to_prune(request, window):
            self._append(pruned)
        elif not await self._compact(request, context_budget.messages_to_keep(request, window), model, window):
            fresh = self._fresh_prompt()  # a new prompt's files are cut to the smaller window
            is_smaller = render([*self._journal.events, fresh]).size < size
            nothing = CompactionFailed(cause=Notice("there is nothing left to summarise"))
            self._append(*((fresh, OutputsPruned(trimmed=(), cleared=())) if is_smaller else (nothing,)))

    def _fresh_prompt(self) -> Event:
        return prompt_updates(self._agent, [], self._clock.now())[0]

    async def on_request(self, model: str) -> bool:
        request, window = render(self._journal.events), self._agent.usable_window(model)
        kept = context_budget.messages_to_keep(request, window, sparingly=True)
        return await self._compact(request, kept, model, window)

    async def _compact(self, request: Request, kept: set[int], model: str, window: int) -> bool:
        gone = _messages_to_summarise(request, kept)
        if not gone:
            return False
        await self._flush(model, window)
        if self._agent.memory and (found := await catch_up(self._looks, self._journal)):
            self._append(*found)
        try:
            summary = await self._summary(gone, model, window)
        except ModelError as error:
            notice = Notice("The conversation could not be summarised, so nothing was discarded: {why}", why=error)
            self._append(CompactionFailed(cause=Notice.of(error)), NoticeGiven(text=notice))
            return True
        # A message may have joined meanwhile, so from here to the append nothing waits.
        events, state, after = self._journal.events, self._journal.state, render(self._journal.events)
        tokens = context_budget.instruction_tokens(self._agent.usable_window(model))
        in_force, left_out = instructions.split_by_budget(instructions.in_force(events), tokens)
        places = sorted({*kept, *range(len(request.messages), len(after.messages))})
        compacted = Compacted(
            summary=summary,
            instructions=tuple(in_force),
            kept=tuple(len(after.messages) - at for at in places),
            links=tuple(sorted(state.links & links_in("\n".join([summary, *(each.text for each in in_force)])))),
            chosen_model=state.chosen_model,
            usage=state.usage,
            label=after.label,
        )
        notice = Notice.plural(
            "Summarised {n} earlier message. /rules shows the instructions that are kept.",
            "Summarised {n} earlier messages. /rules shows the instructions that are kept.",
            len(gone),
        )
        if strong := [each for each in left_out if each.strength > 3]:
            lost = "; ".join(f"“{one_line(each.text, 80)}”" for each in sorted(strong, key=lambda x: -x.strength)[:3])
            more = "There was no room for {n} more, such as {examples}. /rule TEXT keeps one for good."
            notice = Notice.sentences(notice, Notice(more, n=f"{len(strong):,}", examples=lost))
        compacted = context_budget.with_reach(compacted, events, state)
        self._append(compacted, self._fresh_prompt(), NoticeGiven(text=notice))
        return True

    async def _flush(self, model: str, window: int) -> None:
        """Save lasting facts to memory. The model sees only the owner's words, so the notes are trusted."""
        events = self._journal.events
        answered = ((at, x) for at, x in enumerate(events) if isinstance(x, ModelConsulted) and not x.fault)
        done = max((at for at, x in answered if x.purpose == "flush"), default=0)
        messages = [x for x in events[done:] if isinstance(x, MessageReceived) and x.by_owner]
        if not (memory := self._agent.memory):
            return
        with suppress(ModelError, ToolError):  # the journal keeps the messages, and search finds them there
            for portion in portions((f"[{each.local_time}]\n{quote(each.text)}" for each in messages), window // 2):
                if facts := _BULLET.findall(await self._side_calls.ask("flush", portion, model))[:MAX_FLUSHED]:
                    name = await memory.remember([one_line(each, 500) for each in facts], Label.OWNER, lasting=False)
                    saved = Notice.plural(
                        "Saved {n} note to {name}.", "Saved {n} notes to {name}.", len(facts), name=name
                    )
                    self._append(NoticeGiven(text=saved))

    async def _summary(self, gone: Sequence[Message], model: str, window: int) -> str:
        """Summarise the messages portion by portion. If a portion is too large for the model, halve the portions."""
        last = next((each for each in reversed(self._journal.events) if isinstance(each, Compacted)), None)
        tokens = window // 2
        while True:
            summary = last.summary if last else ""
            try:
                for portion in portions((line for each in gone for line in _transcript(each)), tokens):
                    so_far = f"The summary so far:\n{quote(summary or 'There is none.')}"
                    answer = await self._side_calls.ask("summary", f"{so_far}\n\nWhat came next:\n{portion}", model)
                    head, left_out, tail = cut_middle(answer, context_budget.summary_tokens(window))
                    summary = f"{head} … {tail}" if left_out else head
                return summary
            except ModelError as error:
                if error.fault is not Fault.OVERFLOW or (tokens := tokens // 2) < _SMALLEST_PORTION:
                    raise


def _transcript(message: Message) -> Iterator[str]:
    match message:
        case UserMessage(pieces):
            words = "\n".join(each.text for each in pieces if each.kind not in ("files", "recall"))
            yield f"Said to the agent:\n{quote(words)}"
        case AssistantMessage(parts):
            yield from (f"The agent:\n{quote(each.text)}" for each in parts if isinstance(each, Words))
            yield from (f"It called {x.name} {one_line(x.arguments, 400)}" for x in parts if isinstance(x, Call))
        case ToolMessage(call, text):
            head, _, tail = cut_middle(text, 600)
            yield f"The result of call {call.id}:\n{quote(f'{head} … {tail}' if tail else head)}"


def _is_guidance(call: Call) -> bool:
    """Whether the result says how to do something. The model would not notice that a part of that is missing."""
    name, arguments = unwrapped(call)
    return name == FindTools.name or str(arguments.get("path", "")).casefold().endswith("skill.md")


def _messages_to_summarise(request: Request, kept: set[int]) -> list[Message]:
    return [x for at, x in enumerate(request.messages) if at not in kept and not context_budget.is_summary(x)]
