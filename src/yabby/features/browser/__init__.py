"""The `browser` tool, on Playwright and the owner's Chromium or Chrome. Playwright is imported at the first call."""
