"""Loopback model servers, one per wire format. Each refuses what the real service is known to refuse."""
