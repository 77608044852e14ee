"""Registers the secrets feature."""

from yabby.features.feature import Feature
from yabby.features.secrets.changes import SecretChanges
from yabby.features.secrets.key_notes import KeyNotes
from yabby.features.secrets.questions import SecretAsker
from yabby.features.secrets.tool import SecretsTool
from yabby.features.secrets.unused import UnusedSecrets

FEATURE = Feature(
    tools=[SecretsTool],
    services=[UnusedSecrets],
    session_services=[KeyNotes],
    private_turn_services=[SecretAsker, SecretChanges],
)
