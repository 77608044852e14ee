"""Shows what the model calls have used and cost: `yabby usage` and the Usage page."""
