"""Services that all sessions of a process share, and that features build on."""
