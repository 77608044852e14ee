"""Fakes, fixtures and helpers that the tests and benchmarks share."""
