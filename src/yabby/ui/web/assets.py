"""Serves the scripts, styles and icons, and says how long a browser may keep each answer of the web app."""

from pathlib import Path

from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from yabby.core.changes import digest

_FOLDER = Path(__file__).parent / "static"
_DIGEST = digest(b"".join(x.read_bytes() for x in sorted(_FOLDER.iterdir()) if x.is_file()))[:12]

VERSIONED = f"/static/{_DIGEST}"
"""The address of the scripts and styles. It changes with their content, so a browser never has to ask for them again.

The service worker, the manifest and the icons need addresses that last, and are served from /static itself.
"""

ROUTES = [Mount(each, StaticFiles(directory=_FOLDER)) for each in (VERSIONED, "/static")]


def cache_control(path: str) -> str:
    if path.startswith(f"{VERSIONED}/"):
        return "max-age=31536000, immutable"
    return "no-cache" if path.startswith("/static/") else "no-store"
