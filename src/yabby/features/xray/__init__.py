"""Shows what a model call was given: the X-ray page and `yabby context`."""
