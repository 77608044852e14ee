"""Registers the providers feature, and defines its chat command /model."""

from yabby.core.events import ModelChosen
from yabby.core.notices import Notice
from yabby.features.feature import Feature
from yabby.features.providers.embedded_notice import EmbeddedModelNotice
from yabby.features.providers.section import ModelSettings
from yabby.sessions.agent_factory import AgentFactory, TurnOptions
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn
from yabby.shared.model_registry import ModelRegistry


async def _model(turn: Turn, argument: str, models: ModelRegistry, agents: AgentFactory) -> None:
    """Show the model, or choose one for this conversation: /model provider/name, or /model default."""
    if argument:
        turn.loop.append(ModelChosen(model=None if argument.lower() == "default" else models.resolve(argument)))
    first, *others = agents.build(TurnOptions()).models
    if others:
        turn.tell(
            Notice(
                "The model is {model}, with {others} to fall back on.", model=first, others=Notice.joined(", ", others)
            )
        )
    else:
        turn.tell(Notice("The model is {model}.", model=first))


MODEL_COMMAND = ChatCommand("model", _model, scans_files=False, survives_stop=True)
FEATURE = Feature(
    chat_commands=[MODEL_COMMAND], session_services=[EmbeddedModelNotice], private_turn_services=[ModelSettings]
)
