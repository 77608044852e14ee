"""WhatsApp, as a linked device.

neonize runs in a process of its own (`device`, `reading` and `writing`), since its Go library can panic, prints to
stdout, and cannot be stopped while it shows a QR code.
"""
