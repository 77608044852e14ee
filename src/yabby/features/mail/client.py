"""`Mailbox`: one mail account, over IMAP and SMTP. Its methods block, and `abort` ends one from another thread."""

import re
import smtplib
import socket
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from email import policy
from email.message import EmailMessage
from functools import partial
from typing import Any

from yabby import __version__
from yabby.config.mail_server import MailServer
from yabby.core.language.service_words import INBOX_NAMES
from yabby.core.notices import Notice
from yabby.features.mail import search
from yabby.features.mail.mime import MailMessage
from yabby.net import NetError

MAX_MEGABYTES = 50
TIMEOUT_SECONDS = 60

_HEADERS = b"BODY.PEEK[HEADER.FIELDS (FROM TO SUBJECT MESSAGE-ID REFERENCES CONTENT-TYPE)]"


@dataclass(frozen=True)
class MailLogin:
    address: str
    name: str
    username: str
    password: str = field(repr=False)
    imap: MailServer
    smtp: MailServer
    certificates: str | None = None


@dataclass(frozen=True)
class MessageSummary:
    id: int
    at: datetime | None
    is_unread: bool
    size: int
    fields: MailMessage

    @property
    def subject(self) -> str:
        """The subject as a search result shows it."""
        return self.fields["subject"][:200].strip() or "(no subject)"


class Mailbox:
    def __init__(self, account: MailLogin) -> None:
        self._account, self._is_aborted = account, False
        self._sockets: list[socket.socket] = []

    def abort(self) -> None:
        self._is_aborted = True
        for each in self._sockets:
            with suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)

    def _require_encryption(self, connection: socket.socket, server: MailServer, is_encrypted: bool) -> None:
        self._sockets.append(connection)
        if self._is_aborted:
            raise ConnectionAbortedError
        if not (is_encrypted or server.is_here):
            raise NetError(Notice("{host} offers no encryption, so the password was not sent.", host=server.host))

    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self._account.certificates)

    @contextmanager
    def _imap(self, folder: str | None = None, changes: bool = False) -> Iterator[Any]:
        from imapclient import IMAPClient
        from imapclient.exceptions import IMAPClientError, LoginError

        account, server = self._account, self._account.imap
        try:
            options = {"ssl": server.begins_with_tls, "ssl_context": self._tls(), "timeout": TIMEOUT_SECONDS}
            with IMAPClient(server.host, server.port, **options) as client:
                client.normalise_times = False
                if upgrades := not server.begins_with_tls and client.has_capability("STARTTLS"):
                    client.starttls(self._tls())
                self._require_encryption(client.socket(), server, server.begins_with_tls or upgrades)
                client.login(account.username, account.password)
                if client.has_capability("ID"):  # NetEase opens no folder without it
                    client.id_({"name": "yabby", "version": __version__})
                if folder:
                    client.select_folder(_folder(client, folder), readonly=not changes)
                yield client
        except LoginError:
            raise NetError(_refused(server)) from None
        except (IMAPClientError, OSError, UnicodeError) as error:
            raise NetError(Notice("{host} failed: {error}", host=server.host, error=error)) from None

    @contextmanager
    def _smtp(self) -> Iterator[smtplib.SMTP]:
        account, server = self._account, self._account.smtp
        connect = partial(smtplib.SMTP_SSL, context=self._tls()) if server.begins_with_tls else smtplib.SMTP
        client = connect(server.host, server.port, "localhost", timeout=TIMEOUT_SECONDS)
        try:
            client.ehlo()
            if upgrades := not server.begins_with_tls and client.has_extn("starttls"):
                client.starttls(context=self._tls())
                client.ehlo()
            assert client.sock
            self._require_encryption(client.sock, server, server.begins_with_tls or upgrades)
            if client.has_extn("auth"):
                client.login(account.username, account.password)
            yield client
        except smtplib.SMTPAuthenticationError:
            raise NetError(_refused(server)) from None
        finally:
            with suppress(OSError):
                client.quit()
            client.close()

    def try_logging_in(self) -> None:
        """Log in to both servers, and send nothing. Raises `NetError`."""
        with self._imap("INBOX"):
            pass
        try:
            with self._smtp():
                pass
        except (OSError, UnicodeError) as error:
            raise NetError(Notice("{host} failed: {error}", host=self._account.smtp.host, error=error)) from None

    def folders(self) -> list[str]:
        with self._imap() as client:
            return [str(name) for flags, _, name in client.list_folders() if rb"\Noselect" not in flags]

    def search(
        self, folder: str, query: search.MailQuery, skip: int, count: int
    ) -> tuple[search.MailSearchResult, list[MessageSummary]]:
        """Return the matching ids, and the summaries of one page of them."""
        hosts = (self._account.imap.host, self._account.address.rpartition("@")[2])
        with self._imap(folder) as client:
            found = search.find(client, query, trusts_server=not any(map(search.is_unreliable, hosts)))
            return found, _summaries(client, found.ids[skip : skip + count])

    def summary(self, folder: str, number: int) -> MessageSummary:
        with self._imap(folder) as client:
            return _required(client, [number])[0]

    def read(self, folder: str, number: int) -> MailMessage:
        """Return a message, which stays unread."""
        with self._imap(folder) as client:
            if _required(client, [number])[0].size > MAX_MEGABYTES * 1_000_000:
                raise NetError(f"The message is larger than the limit of {MAX_MEGABYTES} MB.")
            return MailMessage(client.fetch([number], [b"BODY.PEEK[]"])[number][b"BODY[]"])

    def delete(self, folder: str, subjects: Mapping[int, str]) -> str:
        """Delete all of the messages or none, and only if each has the given subject. Returns what became of them."""
        with self._imap(folder, changes=True) as client:
            for each in _required(client, numbers := list(subjects)):
                if each.subject != " ".join(subjects[each.id].split()):
                    raise NetError(f"Nothing was deleted: the subject of {each.id} is “{each.subject}”.")
            trash = _special(client, rb"\Trash")
            trash = None if trash == _folder(client, folder) else trash
            if trash and client.has_capability("MOVE"):
                client.move(numbers, trash)
                return Notice("now in {folder}", folder=trash)
            if trash:
                client.copy(numbers, trash)
            client.delete_messages(numbers)
            if expunges := client.has_capability("UIDPLUS"):  # a plain expunge would also take what others have marked
                client.uid_expunge(numbers)
            return (
                Notice("now in {folder}", folder=trash)
                if trash
                else Notice("for good")
                if expunges
                else Notice("marked for the server to erase")
            )

    def send(self, message: EmailMessage, to: Sequence[str]) -> list[str]:
        """Send a message, and return the recipients whom the server refused while it took the others."""
        account, server, warning = self._account, self._account.smtp, ""
        try:
            with self._smtp() as client:
                warning = " It may have been sent all the same: do not send it again unasked."
                refused = client.send_message(message, account.address, list(to))
        except (smtplib.SMTPRecipientsRefused, smtplib.SMTPResponseException) as error:
            raise NetError(f"Nothing was sent: {server.host} refused it: {error}") from None
        except (OSError, UnicodeError) as error:
            raise NetError(f"{server.host} failed: {error}.{warning}") from None
        with suppress(NetError), self._imap() as imap:  # some servers keep a copy by themselves
            if sent := _special(imap, rb"\Sent"):
                imap.select_folder(sent, readonly=True)
                newest = _summaries(imap, sorted(imap.search())[-20:])  # not every server can search for a header
                if all(each.fields["message-id"] != str(message["Message-ID"]).strip() for each in newest):
                    imap.append(sent, message.as_bytes(policy=policy.SMTP), [rb"\Seen"])
        return list(refused)


def _refused(server: MailServer) -> Notice:
    template = "{host} refused the name or the password. Most providers want an app password (授权码)."
    return Notice(template, host=server.host)


def _special(client: Any, flag: bytes) -> str | None:
    flagged = (str(name) for flags, _, name in client.list_folders() if flag in flags)
    return next(flagged, None) or client.find_special_folder(flag)


def _folder(client: Any, wanted: str) -> str:
    """Find a folder by its name in any letter case, or by its special use, such as "trash"."""
    if wanted.upper() in INBOX_NAMES:
        return "INBOX"
    every = client.list_folders()
    by_name = [name for _, _, name in every if str(name).casefold() == wanted.casefold()]
    by_use = [name for flags, _, name in every if f"\\{wanted.title()}".encode() in flags]
    if not (found := by_name or by_use):
        raise NetError(f"There is no folder {wanted!r}, only {', '.join(str(each[2]) for each in every)}.")
    return str(found[0])


def _summaries(client: Any, numbers: list[int]) -> list[MessageSummary]:
    fetched = client.fetch(numbers, [_HEADERS, b"FLAGS", b"INTERNALDATE", b"RFC822.SIZE"]) if numbers else {}
    summaries = []
    for number in filter(fetched.__contains__, numbers):
        data = fetched[number]
        text = next((value for key, value in data.items() if re.match(rb"BODY\[HEADER", key)), None) or b""
        is_unread = rb"\Seen" not in data[b"FLAGS"]
        received, size = data[b"INTERNALDATE"], data[b"RFC822.SIZE"]
        summaries.append(MessageSummary(number, received, is_unread, size, MailMessage(text)))
    return summaries


def _required(client: Any, numbers: list[int]) -> list[MessageSummary]:
    summaries = _summaries(client, numbers)
    if missing := sorted(set(numbers) - {each.id for each in summaries}):
        raise NetError(f"Nothing was done: the folder has no message {missing[0]}. Search again.")
    return summaries
