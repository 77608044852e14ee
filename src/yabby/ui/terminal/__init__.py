"""Terminal output, prompts and options that all `yabby` commands share."""
