"""Tells the owner, once for each model, that its price is assumed."""

from collections.abc import Callable, Iterable

from yabby.core.events import Event, ModelConsulted, ModelFailed, ModelReplied, NoticeGiven
from yabby.core.messages import OWNER, OutboxMessage
from yabby.core.notices import Notice
from yabby.store.journal import Journal
from yabby.store.store import Store


def was_assumed(store: Store, model: str) -> bool:
    return store.was_done(_mark(model))


def report_assumed_prices(
    events: Iterable[Event], store: Store, journal: Journal, append: Callable[[Event], None]
) -> None:
    for event in events:
        if not isinstance(event, ModelReplied | ModelFailed | ModelConsulted):
            continue
        if not event.assumed_price or was_assumed(store, event.model):
            continue
        text = Notice(
            "{model} has no listed price. So that the limits on spending hold, it counts as {price} per "
            "million tokens. Set input_price and output_price under [providers.{provider}] to correct that.",
            model=event.model,
            price=event.assumed_price,
            provider=event.model.partition("/")[0],
        )
        if journal.state.task or journal.state.turn.status is not None:  # nobody may be reading this session
            store.outbox.add(journal.agent, OWNER, OutboxMessage.notice(text))
        else:
            append(NoticeGiven(text=text))
        store.mark_done(_mark(event.model))


def _mark(model: str) -> str:
    return f"assumed a price for {model}"
