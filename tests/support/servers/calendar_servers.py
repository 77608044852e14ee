"""A real Radicale on loopback, a fake of Google's sign-in in front of one, and iCalendar text to fill them with."""

import json
import logging
import threading
from base64 import b64encode, urlsafe_b64encode
from hashlib import sha256
from http import HTTPStatus
from io import BytesIO
from socketserver import ThreadingMixIn
from urllib.parse import parse_qsl, urlencode
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.util import setup_testing_defaults

from icalendar import Calendar
from radicale import Application, config

from support.servers.google_apis import CLIENT, REFRESH, SECRET

USER, PASSWORD = "sam@example.org", "example-calendar-password"
CALENDAR_SCOPE = "https://www.googleapis.com/auth/calendar"


def vevent(title, *lines, uid=None):
    head = ["BEGIN:VEVENT", f"UID:{uid or title}", "DTSTAMP:20270101T000000Z", f"SUMMARY:{title}"]
    return "\r\n".join([*head, *lines, "END:VEVENT"])


def vcalendar(*parts):
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//example//EN", *parts, "END:VCALENDAR", ""])


class Radicale:
    """It starts with one calendar, "home". `before` can answer a request in the server's place, as `call` does."""

    def __init__(self, folder):
        folder.mkdir()
        (folder / "users").write_text(f"{USER}:{PASSWORD}\n")
        logging.getLogger("radicale").setLevel(logging.ERROR)
        auth = {"type": "htpasswd", "htpasswd_filename": str(folder / "users"), "htpasswd_encryption": "plain"}
        storage = {"filesystem_folder": str(folder / "data"), "filesystem_fsync": "False"}
        settings = config.load()
        settings.update({"auth": {**auth, "delay": "0"}, "storage": storage}, "test", privileged=True)
        self.application, self._folder = Application(settings), folder / "data/collection-root" / USER
        self.before = lambda request: None

        class Server(ThreadingMixIn, WSGIServer):
            daemon_threads = True

        class Handler(WSGIRequestHandler):
            def log_message(self, *_):
                pass

        self._server = make_server("127.0.0.1", 0, self._serve, Server, Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.make_calendar("home", "Home")

    def _serve(self, request, start):
        status, headers, body = self.before(request) or self.call(request)
        start(f"{status} {HTTPStatus(status).phrase}", list(headers.items()))
        return [body]

    def call(self, request):
        """Pass a WSGI request to Radicale. Returns the status, the headers and the body."""
        started = []
        body = b"".join(self.application(request, lambda *given: started.extend(given)))
        return int(started[0][:3]), dict(started[1]), body

    def _as_the_user(self, method, path, body):
        request = {"REQUEST_METHOD": method, "PATH_INFO": f"/{USER}/{path}", "CONTENT_LENGTH": str(len(body.encode()))}
        request |= {"wsgi.input": BytesIO(body.encode()), "HTTP_AUTHORIZATION": _BASIC}
        setup_testing_defaults(request)
        status, _, answer = self.call(request)
        assert status in (201, 204), answer

    def make_calendar(self, name, title, kind="VEVENT"):
        kinds = f'<supported-calendar-component-set><comp name="{kind}"/></supported-calendar-component-set>'
        properties = f"<d:set><d:prop><d:displayname>{title}</d:displayname>{kinds}</d:prop></d:set>"
        xml = f'<mkcalendar xmlns="urn:ietf:params:xml:ns:caldav" xmlns:d="DAV:">{properties}</mkcalendar>'
        self._as_the_user("MKCALENDAR", f"{name}/", xml)

    def put(self, name, *events, calendar="home"):
        self._as_the_user("PUT", f"{calendar}/{name}.ics", vcalendar(*events))

    def texts(self, calendar="home"):
        return [each.read_text() for each in sorted((self._folder / calendar).glob("*.ics"))]

    def events(self, calendar="home"):
        return [event for each in self.texts(calendar) for event in Calendar.from_ical(each).walk("VEVENT")]

    def table(self, name="dav"):
        return f'[calendars.{name}]\nurl = "{self.url}"\nusername = "{USER}"\npassword = "{PASSWORD}"\n'

    def close(self):
        self._server.shutdown()
        self._server.server_close()


_BASIC = f"Basic {b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}"


class FakeGoogleCalendar(Radicale):
    """Google's OAuth flow for desktop apps, and its CalDAV addresses and conditions, as its documents give them."""

    def __init__(self, folder):
        super().__init__(folder)
        self.before, self.granted, self.is_revoked = self._as_google, f"openid email {CALENDAR_SCOPE}", False

    def _as_google(self, request):
        path = request["PATH_INFO"]
        if path == "/o/oauth2/v2/auth":
            self._consent = asked = dict(parse_qsl(request["QUERY_STRING"]))
            assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
            assert CALENDAR_SCOPE in asked["scope"].split()
            fields = urlencode({"state": asked["state"], "code": "4/example-code"})
            return 302, {"Location": f"{asked['redirect_uri']}/?{fields}"}, b""
        if path == "/token":
            answer = self._tokens(dict(parse_qsl(request["wsgi.input"].read(int(request["CONTENT_LENGTH"])).decode())))
            return 400 if "error" in answer else 200, {}, json.dumps(answer).encode()
        if request.get("HTTP_AUTHORIZATION") != "Bearer example-access-token":
            return 401, {}, b""
        if "HTTP_IF_NONE_MATCH" in request or not path.startswith("/caldav/v2/"):
            return 400, {}, b""
        own_path = path.removeprefix("/caldav/v2").removesuffix("user")
        return self.call({**request, "HTTP_AUTHORIZATION": _BASIC, "SCRIPT_NAME": "/caldav/v2", "PATH_INFO": own_path})

    def _tokens(self, form):
        if (form["client_id"], form["client_secret"]) != (CLIENT, SECRET):
            return {"error": "invalid_client"}
        access = {"access_token": "example-access-token", "expires_in": 3599, "scope": self.granted}
        if form["grant_type"] == "refresh_token":
            return access if form["refresh_token"] == REFRESH and not self.is_revoked else {"error": "invalid_grant"}
        given = (form["code"], form["redirect_uri"], _base64(sha256(form["code_verifier"].encode()).digest()))
        if given != ("4/example-code", self._consent["redirect_uri"], self._consent["code_challenge"]):
            return {"error": "invalid_grant"}
        claims = _base64(json.dumps({"email": USER}).encode())
        return {**access, "refresh_token": REFRESH, "id_token": f"e30.{claims}.signature"}


def _base64(data):
    return urlsafe_b64encode(data).decode().rstrip("=")
