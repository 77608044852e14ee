"""What holds for any journal that the loop can write, whatever is interleaved with it."""

from hypothesis import given
from hypothesis import strategies as st

from yabby.core import events as e
from yabby.core.journal.state import state_of
from yabby.core.journal.steps import AppendEvents, AskModel, RunTool, StepContext, next_step, stop_events
from yabby.core.prompt.render import Renderer, render
from yabby.core.prompt.request import AssistantMessage, ToolMessage
from yabby.core.text import cut_middle, estimate_tokens
from yabby.core.values import Action, Call, Effect, Fault, Label, Recovery, Words
from yabby.testing import FakeClock

ACTION = Action(effect=Effect.IRREVERSIBLE, verb="do")


def play(choose):
    """Acts as loop, model and owner. Returns the journal, and the request made at each `ModelAsked`."""
    journal, requests = [], []

    def speak():
        journal.append(e.MessageReceived(text=f"<{len(journal)}>", local_time="now", label=Label.OWNER))

    def ask():
        journal.append(e.ModelAsked(model="m"))
        requests.append(render(journal))
        if choose(True, False, False):
            speak()  # while the model is answering
        match choose("calls", "calls", "words", "empty", "crash"):
            case "empty":
                journal.append(e.ModelFailed(model="m", fault=Fault.EMPTY, cause="empty"))
            case "calls":
                parts = [Call(id=f"{len(journal)}.{n}", name="t", arguments="{}") for n in range(choose(1, 2, 3))]
                journal.append(e.ModelReplied(model="m", parts=parts, label=requests[-1].label))
            case "words":
                journal.append(e.ModelReplied(model="m", parts=[Words(text="hi")], label=requests[-1].label))

    def run(step):
        facts = {"call_id": step.call.id, "tool": "t", "action": ACTION, "reason": ""}
        if not step.approved and choose(False, False, True):
            journal.append(e.ApprovalRequested(arguments="{}", grantable=False, expires=FakeClock().now(), **facts))
            return
        journal.append(e.ToolStarted(recovery=Recovery.NEVER, **facts))
        if choose(True, True, False):
            journal.append(e.ToolFinished(call_id=step.call.id, outcome="ok", text="r", label=choose(*Label)))

    for _ in range(40):
        step, waiting = next_step(state_of(journal), StepContext(["m"])), state_of(journal).approvals
        match choose(*[step] * 6, "speak", "answer", "answer", "stop"):
            case AppendEvents():
                journal += step.events
            case AskModel():
                ask()
            case RunTool():
                run(step)
            case "answer" if waiting:
                journal.append(e.ApprovalAnswered(call_id=waiting[0].call_id, answer=choose(*e.Answer)))
            case "stop":
                journal += stop_events(state_of(journal))
            case "speak" | None:
                speak()
    return journal, requests


@given(st.randoms(use_true_random=True))
def test_requests_pair_their_calls_only_append_and_lose_no_message(random):
    journal, requests = play(lambda *options: random.choice(options))
    for earlier, later in zip(requests, [*requests[1:], render(journal)], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert not isinstance(earlier.messages[-1], AssistantMessage)
        assert earlier.label is Label.OWNER or later.label is Label.UNTRUSTED
        owed = []
        for message in earlier.messages:
            if isinstance(message, ToolMessage):
                assert message.call == owed.pop(0)
            else:
                assert owed == []
                owed = [each for each in getattr(message, "parts", []) if isinstance(each, Call)]
        assert owed == []

    said = [each.text for each in journal if isinstance(each, e.MessageReceived)]
    pieces = [piece for each in render(journal).messages for piece in getattr(each, "pieces", [])]
    assert [each.text for each in pieces if each.kind == "message"] == said
    started = [each.call_id for each in journal if isinstance(each, e.ToolStarted)]
    assert len(started) == len(set(started))


def test_han_characters_count_as_a_token_each():
    assert estimate_tokens("汉" * 40_000) == 40_000
    assert estimate_tokens("word" * 10_000) == 10_000


@given(st.text("ab 汉😀é\n", max_size=400), st.integers(4, 60))
def test_a_cut_keeps_both_ends_within_the_budget(text, tokens):
    head, left_out, tail = cut_middle(text, tokens)
    assert text.startswith(head)
    assert text.endswith(tail)
    assert len(head) + left_out + len(tail) == len(text)
    assert estimate_tokens(head) + estimate_tokens(tail) <= tokens
    assert bool(left_out) == (estimate_tokens(text) > tokens)


@given(st.randoms(use_true_random=True))
def test_a_renderer_that_follows_a_journal_gives_what_a_fresh_render_gives(random):
    renderer, asked = Renderer(), e.ModelAsked(model="m")
    for _ in range(2):  # the second journal stands for a new conversation
        journal = []
        for event in play(lambda *options: random.choice(options))[0]:
            journal.append(event)
            if random.choice([True, False]):
                assert renderer.render(journal, asked) == render([*journal, asked])
                assert (request := renderer.render(journal)) == render(journal)
                assert request.size == sum(request.sizes().values())
