"""The WhatsApp adapter, which joins an account as a linked device.

neonize runs in a process of its own (`device`, `incoming` and `outgoing`), since its Go library can panic, prints to
stdout, and cannot be stopped while it shows a QR code.
"""
