"""Reports yabby's state, commands and tools: the `status` tool, /status, /help, `yabby tools` and `yabby status`."""
