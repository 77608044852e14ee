"""Turns texts into vectors, with a small model in a process of its own or through a provider."""

from yabby.models.embedding.embedders import DEFAULT, LocalEmbedder, RemoteEmbedder
