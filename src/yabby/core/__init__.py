"""Events, protocols and the three pure functions: `render`, `next_step` and `decide`. Nothing here does I/O."""
