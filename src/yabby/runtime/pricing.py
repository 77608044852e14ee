"""Tells the owner, once for each model, that its price is assumed."""

from collections.abc import Callable, Iterable

from yabby.core.events import Event, ModelConsulted, ModelFailed, ModelReplied, NoticeGiven
from yabby.core.messages import OWNER, Letter
from yabby.store import Journal, Store


def was_assumed(store: Store, model: str) -> bool:
    return store.was_done(_mark(model))


def tell_of_assumed_prices(
    events: Iterable[Event], store: Store, journal: Journal, append: Callable[[Event], None]
) -> None:
    for event in events:
        if not isinstance(event, ModelReplied | ModelFailed | ModelConsulted):
            continue
        if not event.assumed_price or was_assumed(store, event.model):
            continue
        text = (
            f"{event.model} has no listed price. So that the limits on spending hold, it counts as "
            f"{event.assumed_price} per million tokens. Set input_price and output_price under "
            f"[providers.{event.model.partition('/')[0]}] to correct that."
        )
        if journal.standing.task or journal.standing.turn.status is not None:  # nobody may be reading this session
            store.outbox.post(journal.agent, OWNER, Letter.notice(text))
        else:
            append(NoticeGiven(text=text))
        store.mark_done(_mark(event.model))


def _mark(model: str) -> str:
    return f"assumed a price for {model}"
