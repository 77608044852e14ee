"""Follows the language in which the owner writes, so that yabby's own messages are in it too."""
