"""Running commands in the sandbox, in the foreground or in the background."""
