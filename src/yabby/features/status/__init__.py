"""What yabby is doing, and what it can be told: /status, /help and the facts behind `yabby status`."""
