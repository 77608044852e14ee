"""The owner's answers to approval cards, and the grants that spare them a question."""
