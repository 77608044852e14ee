"""`CommandServices`: the base of helpers that several `yabby` commands share."""


class CommandServices:
    """Subclass this in a dataclass of services that several commands share. Each of them can then ask for it."""
