"""The tools that search the web, fetch pages and make HTTP requests."""
