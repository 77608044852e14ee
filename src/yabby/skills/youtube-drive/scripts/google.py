"""Uploads to YouTube and Google Drive, by their resumable protocol.

It runs on the system's Python, which may be as old as 3.8. Its three keys are stand-ins, which yabby's proxy replaces.
"""

from __future__ import annotations

import argparse
import json
import mimetypes
import os
import re
import sys
import time
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

API = os.environ.get("GOOGLE_API_URL", "https://www.googleapis.com")
OAUTH = os.environ.get("GOOGLE_API_URL", "https://oauth2.googleapis.com")
CHUNK = 32 * 256 * 1024  # Google takes multiples of 256 KiB
MOST_SETBACKS = 6

_GOES_ON, _NO_ANSWER = 308, 599


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    def value(self) -> Any:
        """It ends the script if Google has refused."""
        try:
            value = json.loads(self.body)
        except ValueError:
            value = {"error": self.body.decode(errors="replace")[:300]} if self.body else {}
        if 200 <= self.status < 300 and "error" not in value:
            return value
        if (error := value.get("error")) == "invalid_grant":
            sys.exit("The sign-in has run out, or was revoked. The owner runs: yabby google login")
        sys.exit(f"Google answered {self.status}: {error.get('message') if isinstance(error, dict) else error}")


def send(method: str, url: str, body: bytes | None, headers: dict[str, str]) -> Reply:
    try:
        with urlopen(Request(url, body, headers, method=method), timeout=120) as response:
            return Reply(response.status, response.headers, response.read())
    except HTTPError as error:
        return Reply(error.code, error.headers, error.read())
    except (OSError, HTTPException) as error:
        return Reply(_NO_ANSWER, Message(), str(error).encode())


class Google:
    def __init__(self) -> None:
        self._token = self._new_token()

    def _new_token(self) -> str:
        fields = {
            each: os.environ.get(f"GOOGLE_{each.upper()}") for each in ("client_id", "client_secret", "refresh_token")
        }
        if not all(fields.values()):
            sys.exit("There is no Google account yet. The owner runs: yabby google login")
        form = urlencode({**fields, "grant_type": "refresh_token"}).encode()
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return str(send("POST", f"{OAUTH}/token", form, kind).value()["access_token"])

    def _send(self, method: str, url: str, body: bytes | None, headers: dict[str, str]) -> Reply:
        """A token lasts an hour, and an upload can take longer."""
        reply = send(method, url, body, {**headers, "Authorization": f"Bearer {self._token}"})
        if reply.status == 401:
            self._token = self._new_token()
            reply = send(method, url, body, {**headers, "Authorization": f"Bearer {self._token}"})
        return reply

    def get(self, path: str, **query: str) -> Any:
        return self._send("GET", f"{API}{path}?{urlencode(query)}", None, {}).value()

    def post(self, path: str, value: object, headers: dict[str, str] | None = None) -> Reply:
        kind = {"Content-Type": "application/json; charset=UTF-8"}
        reply = self._send("POST", API + path, json.dumps(value).encode(), {**kind, **(headers or {})})
        reply.value()
        return reply

    def upload(self, path: str, file: Path, about: object) -> Any:
        size, kind = file.stat().st_size, mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        facts = {"X-Upload-Content-Length": str(size), "X-Upload-Content-Type": kind}
        session = self.post(path, about, facts).headers["Location"]
        done = setbacks = 0
        is_in_doubt = False
        with file.open("rb") as source:
            while setbacks <= MOST_SETBACKS:
                source.seek(done)
                data = b"" if is_in_doubt else source.read(CHUNK)  # with none, it says how much it has
                span = f"{done}-{done + len(data) - 1}" if data else "*"
                reply = self._send(
                    "PUT", session, data, {"Content-Range": f"bytes {span}/{size}", "Content-Type": kind}
                )
                if is_in_doubt := reply.status >= 500:
                    time.sleep(0.5 * 2**setbacks)
                    setbacks += 1
                elif reply.status == _GOES_ON:
                    had = re.search(r"-(\d+)", reply.headers.get("Range", ""))
                    before, done = done, int(had[1]) + 1 if had else 0
                    setbacks = 0 if done > before else setbacks + bool(data)
                else:
                    return reply.value()
        sys.exit(
            f"The upload broke off after {done:,} of {size:,} bytes. Check that it has not arrived, and try later."
        )


def condition(video: Any) -> str:
    status, link = video["status"], f"https://youtu.be/{video['id']}"
    if status["uploadStatus"] == "processed":
        return f"Video {video['id']} is ready, and {status['privacyStatus']}: {link}"
    if status["uploadStatus"] == "uploaded":
        return f"Video {video['id']} is uploaded, and still processing."
    reason = status.get("failureReason") or status.get("rejectionReason") or "no reason given"
    sys.exit(f"Video {video['id']} is {status['uploadStatus']}: {reason}.")


def youtube(given: argparse.Namespace) -> str:
    description = given.description_file.read_text("utf-8-sig") if given.description_file else given.description
    if (
        not 0 < len(given.title) <= 100
        or len(description.encode()) > 5000
        or re.search("[<>]", given.title + description)
    ):
        sys.exit(
            "Nothing was uploaded: a title has 1 to 100 characters, a description 5,000 bytes, and neither < or >."
        )
    tags = [each.strip() for each in re.split("[,，、]", given.tags) if each.strip()]
    snippet = {"title": given.title, "description": description, "tags": tags, "categoryId": given.category}
    about = {"snippet": snippet, "status": {"privacyStatus": given.privacy}}
    return condition(
        Google().upload("/upload/youtube/v3/videos?uploadType=resumable&part=snippet,status", given.file, about)
    )


def status(given: argparse.Namespace) -> str:
    if not (found := Google().get("/youtube/v3/videos", part="status", id=given.id)["items"]):
        sys.exit(f"There is no video {given.id}.")
    return condition(found[0])


def recent(given: argparse.Namespace) -> str:
    google = Google()
    if not (channels := google.get("/youtube/v3/channels", part="contentDetails", mine="true").get("items")):
        sys.exit("This account has no YouTube channel yet.")
    uploads = channels[0]["contentDetails"]["relatedPlaylists"]["uploads"]
    found = [x["snippet"] for x in google.get("/youtube/v3/playlistItems", part="snippet", playlistId=uploads)["items"]]
    return "\n".join(f"{x['resourceId']['videoId']} {x['publishedAt']} {x['title']}" for x in found) or "No videos."


def drive(given: argparse.Namespace) -> str:
    google, readers = Google(), [{"type": "user", "emailAddress": each} for each in given.people]
    made = google.upload(
        "/upload/drive/v3/files?uploadType=resumable&fields=id,webViewLink", given.file, {"name": given.file.name}
    )
    print(f"Uploaded: {made['webViewLink']}", flush=True)
    for each in [*readers, {"type": "anyone"}] if given.anyone else readers:
        google.post(f"/drive/v3/files/{quote(made['id'])}/permissions", {**each, "role": "reader"})
    people = [*given.people, "anyone with the link"] if given.anyone else given.people
    return f"It can be read by {', '.join(people) or 'nobody else'}."


def _file(name: str) -> Path:
    if not (path := Path(name)).is_file() or not path.stat().st_size:
        raise argparse.ArgumentTypeError(f"{name} is missing or empty")
    return path


def main() -> None:
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(dest="command", required=True)
    works = {each.__name__: each for each in (youtube, status, recent, drive)}
    video, asking, _, sharing = map(commands.add_parser, works)
    video.add_argument("file", type=_file)
    video.add_argument("--title", required=True)
    video.add_argument("--description", default="")
    video.add_argument("--description-file", type=_file)
    video.add_argument("--tags", default="")
    video.add_argument("--category", default="27", help="27 is Education")
    video.add_argument("--privacy", choices=("private", "unlisted", "public"), default="private", type=str.lower)
    asking.add_argument("id")
    sharing.add_argument("file", type=_file)
    sharing.add_argument("--with", dest="people", action="append", default=[])
    sharing.add_argument("--anyone", action="store_true")
    words = sys.argv[1:]
    given = parser.parse_args(
        [words[0], "--", words[1]] if len(words) == 2 and words[0] == "status" else words
    )  # an id can begin with -
    print(works[given.command](given))


if __name__ == "__main__":
    main()
