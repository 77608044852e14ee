"""Reports yabby's state, commands and tools: /status, /help, `yabby tools` and the facts for `yabby status`."""
