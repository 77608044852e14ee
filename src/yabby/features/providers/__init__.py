"""Choosing a model: setting up a provider's key, and switching models in a conversation."""
