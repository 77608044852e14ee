"""The owner's standing rules: adding, listing and removing them. `core.policy` enforces them."""
