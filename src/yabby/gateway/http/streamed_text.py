"""`StreamedText`: decides how much of a reply to send in a stream, which cannot take text back."""


class StreamedText:
    """The text sent so far. If a reply breaks off and its retry begins alike, that part is sent only once."""

    def __init__(self) -> None:
        self._sent: list[str] = []
        self._void = self._held = self._gap = ""

    def more(self, text: str) -> str:
        if self._void:
            self._held += text
            if self._void.startswith(self._held):
                return ""
            is_alike = self._held.startswith(self._void)
            self._sent, self._gap = ([self._void], "") if is_alike else ([], "\n\n")
            text, self._void, self._held = self._held.removeprefix(self._void), "", ""
        self._sent.append(text)
        text, self._gap = self._gap + text, ""
        return text

    def end(self, is_void: bool) -> None:
        sent = self._void or "".join(self._sent)
        self._sent, self._held, self._void = [], "", sent if is_void else ""
        self._gap = "\n\n" if sent and not is_void else self._gap
