"""Models that run on this computer, with llama.cpp in a process of their own."""

from yabby.models.local.model import LocalModel
