"""Decides whether the settings mean a local or a hosted model for speech."""

from collections.abc import Mapping

from yabby import extras
from yabby.core.errors import UsageError
from yabby.models.media import HostedModel
from yabby.models.providers import LOCAL, Provider

AUTO = "auto"


def check(job: str, reference: str, providers: Mapping[str, Provider]) -> None:
    try:
        hosted_model(job, reference, providers)
    except UsageError as error:
        raise UsageError(f'speech.{job} is "auto", "local" or a provider\'s model: {error}') from None


def hosted_model(job: str, reference: str, providers: Mapping[str, Provider]) -> HostedModel | None:
    """Return the hosted model for a job, or None for the local one, which "auto" prefers if it is installed."""
    name = reference.partition("/")[0].lower()
    if name == LOCAL and job == "tts" and reference.partition("/")[2]:
        raise UsageError("a voice is named under speech.voices.")
    if name == AUTO:
        return None if extras.has("speech") else HostedModel.first_with_a_key(job, providers)
    return None if name == LOCAL else HostedModel.named(job, reference, providers)
