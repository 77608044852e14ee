"""A command's output is shown as a terminal would show it in the end."""

import pytest

from support.skips import require_sandbox
from yabby.sandbox.screen import Screen


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("10%\r50%\r100%\ndone\n", "100%\ndone\n"),
        ("\r\x1b[2K\x1b[32m下载\x1b[0m 1\r\x1b[2K\x1b[32m下载\x1b[0m 2\n", "下载 2\n"),
        ("100%\r\x1b[?25h\n", "100%\n"),
        ("working\r\x1b[Kwarning\nworking\r\x1b[K", "warning\n"),
        ("kept\na 1\nb 1\n\x1b[2Aa 2\nb 2\n", "kept\na 2\nb 2\n"),
        ("wait ⠋\b⠙\bok\n", "wait ok\n"),
        ("1\x1b[1G2\x1b[0K\n", "2\n"),
        ("1\r\r\r2\n", "2\n"),
        ("a,b\r\nc,d\r\n", "a,b\r\nc,d\r\n"),
    ],
)
@pytest.mark.parametrize("piece", [1, 1000])
def test_what_is_drawn_over_is_dropped(printed, shown, piece):
    screen, data = Screen(), printed.encode()
    settled = b"".join(screen.feed(data[at : at + piece]) for at in range(0, len(data), piece))
    assert (settled + screen.take()).decode() == shown


async def test_a_warning_between_long_progress_bars_is_seen(home):
    require_sandbox()
    bar = r"printf '\r%s' $(seq 50000); echo"
    result = await home.use("exec", command=f"{bar}; echo warning; {bar}")
    assert result.startswith("50000\nwarning\n50000\n[99,998 lines that it drew over are left out.")
