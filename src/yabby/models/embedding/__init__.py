"""Turns texts into vectors, with a small model in a process of its own or through a provider."""
