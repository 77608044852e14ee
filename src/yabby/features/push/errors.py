"""`PushError`: a push that its service has not taken."""

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice


class PushError(YabbyError):
    def __init__(self, why: Notice, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(why)
        self.retry_after = retry_after
        self.is_gone = status in (404, 410)
        """Whether the browser has ended its subscription."""
        self.is_final = status in (400, 413)
        """Whether this one message is refused, so that trying it again would only hold up the others."""
