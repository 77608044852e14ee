"""Reads a page, and judges whether a step on it or a request from it would delete or pay."""
