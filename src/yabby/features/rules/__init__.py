"""The owner's rules: adding, listing and removing them. `core.policy` enforces them."""
