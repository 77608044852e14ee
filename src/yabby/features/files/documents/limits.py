"""The limits on reading a document, and the errors for one that cannot be read."""

MAX_SECONDS = 45
MAX_MEMORY_MEGABYTES = 2_000
MAX_UNPACKED_MEGABYTES = 200
"""Of all the parts of a document that are read. Its pictures and videos are never unpacked."""
MAX_PART_MEGABYTES = 50
"""Of one part that is parsed as a whole. Sheets are parsed row by row."""
MAX_PART_TAGS = 4_000_000
MAX_TAR_MEGABYTES = 1_000
MAX_CELLS = 3_000_000
MAX_CHARACTERS = 50_000_000


class DocumentError(Exception):
    """A document cannot be read. The message tells the model why, and what to do."""


def damaged(kind: str, cause: object) -> DocumentError:
    return DocumentError(f"The {kind} is damaged: {str(cause)[:200].rstrip('.')}. Ask the owner for another copy.")


def needs_password(kind: str) -> DocumentError:
    return DocumentError(f"The {kind} needs a password. Ask the owner for a copy without one.")


def too_large(cause: str) -> DocumentError:
    return DocumentError(f"The file is too large to read: {cause}. Ask the owner for a smaller part of it.")
