"""yabby: a personal AI agent whose guarantees are kept by the program, not by the model."""

__version__ = "0.1.0"
