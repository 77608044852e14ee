"""Notes and their search: recall, remembering, the nightly reflection, and forgetting."""
