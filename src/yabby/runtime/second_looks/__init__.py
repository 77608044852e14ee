"""Makes the model calls of the second look, and acts on their answers. `core.second_look` has the questions."""
