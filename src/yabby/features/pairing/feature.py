"""Registers the pairing feature, and defines its chat command /pair."""

from yabby.config import routing
from yabby.config.loader import Config
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.feature import Feature
from yabby.features.pairing.service import PairingService
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn
from yabby.store.store import Store


async def _pair(turn: Turn, argument: str, pairing: PairingService, store: Store, config: Config) -> None:
    """Let in someone whom a bot has given a code: /pair CODE. Add "owner" if that is you, or "no" to refuse."""
    if not routing.belongs_to_main_owner(config.settings, turn.journal.agent, turn.journal.key):
        raise UsageError(Notice("Only an owner of the main agent can let someone in."))
    match argument.lower().split():
        case []:
            waiting = [f"{x.code}  {x.channel}  {x.person}  “{x.name}”" for x in store.pairings.all()]
            turn.tell(Notice.lines(waiting or [Notice("Nobody asks to be let in.")]))
        case [code] | [code, "guest"]:
            turn.tell(Notice.of(pairing.approve(code, as_owner=False)))
        case [code, "owner"]:
            turn.tell(Notice.of(pairing.approve(code, as_owner=True)))
        case [code, "no"]:
            pairing.deny(code)
            turn.tell(Notice("The request is dropped."))
        case _:
            raise UsageError(Notice("Write /pair CODE, /pair CODE owner or /pair CODE no."))


FEATURE = Feature(chat_commands=[ChatCommand("pair", _pair, scans_files=False)], services=[PairingService])
