"""Real mail servers on loopback: Dovecot for IMAP, and aiosmtpd for SMTP. Both need TLS and a password."""

import getpass
import grp
import os
import re
import shutil
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
from contextlib import suppress
from email.message import EmailMessage
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from imapclient import IMAPClient

from support.polling import until
from support.servers.sites import make_certificate
from support.skips import require_programs

ADDRESS, PASSWORD = "agent@example.org", "example-mail-password"

_DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.key
auth_failure_delay = 0
default_login_user = {login}
default_internal_user = {user}
default_internal_group = {group}
mail_location = maildir:{folder}/mail
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail
}}
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain}
  }}
  inet_listener imaps {{
    port = {secure}
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox 已删除 {{
    special_use = \\Trash
    auto = create
  }}
  mailbox Sent {{
    special_use = \\Sent
    auto = create
  }}
}}
"""


def free_port():
    """Return a port that is left in TIME_WAIT: a server can bind it, but the system gives it to no other socket."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class MailServers:
    def __init__(self):
        require_programs("dovecot", "openssl")
        dovecot = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
        if not subprocess.check_output([dovecot, "--version"], text=True).startswith("2.3"):
            pytest.skip("these tests' settings are for Dovecot 2.3")
        self.folder = folder = Path(tempfile.mkdtemp(prefix="post-"))  # short, for its sockets, and open to its user
        self.certificate, self.sent = folder / "server.pem", []
        make_certificate(self.certificate, folder / "server.key")
        self.plain, self.secure, is_root = free_port(), free_port(), os.geteuid() == 0
        user, group = (
            ("nobody", grp.getgrgid(65534).gr_name)
            if is_root
            else (getpass.getuser(), grp.getgrgid(os.getgid()).gr_name)
        )
        shutil.chown(folder, user)
        facts = {"user": user, "group": group, "login": "dovenull" if is_root else user, "password": PASSWORD}
        (folder / "conf").write_text(_DOVECOT.format(folder=folder, plain=self.plain, secure=self.secure, **facts))
        self._dovecot = subprocess.Popen([dovecot, "-F", "-c", folder / "conf"])
        until(lambda: _answers(self.secure) or self._dovecot.poll() is not None)

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, folder / "server.key")
        shared = {
            "hostname": "127.0.0.1",
            "server_hostname": "post",
            "authenticator": self._checked,
        }
        self.smtp = Controller(self, port=free_port(), tls_context=context, require_starttls=True, **shared)
        self.smtps = Controller(self, port=free_port(), ssl_context=context, auth_require_tls=False, **shared)
        self.smtp.start(), self.smtps.start()

    def _checked(self, server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == PASSWORD.encode(), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 Authentication required"
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.sent.append(envelope)
        return "250 OK"

    def table(self, starts_plain=False):
        imap = f"127.0.0.1:{self.plain}" if starts_plain else f"imaps://127.0.0.1:{self.secure}"
        smtp = f"127.0.0.1:{self.smtp.port}" if starts_plain else f"smtps://127.0.0.1:{self.smtps.port}"
        return f'[mail]\naddress = "{ADDRESS}"\nname = "小虾"\nimap = "{imap}"\nsmtp = "{smtp}"\n'

    def _client(self):
        (client := IMAPClient("127.0.0.1", self.plain, ssl=False)).login(ADDRESS, PASSWORD)
        return client

    def deliver(self, subject, text="Hello.", sender="Sam <sam@example.net>", raw=None):
        message = EmailMessage()
        message["From"], message["Subject"], message["Message-ID"] = sender, subject, "<first@example.net>"
        message.set_content(text)
        with self._client() as client:
            client.append("INBOX", raw or message.as_bytes())

    def count(self, folder="INBOX", criteria="ALL"):
        with self._client() as client:
            client.select_folder(folder, readonly=True)
            return len(client.search(criteria))

    def close(self):
        self.smtp.stop(), self.smtps.stop()
        self._dovecot.terminate()
        self._dovecot.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


class BadSearchProxy:
    """An IMAP proxy in front of Dovecot that replaces the criteria of every text search with `instead`."""

    def __init__(self, mail_servers, instead):
        self.searches = searches = []

        class Handler(socketserver.StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                with socket.create_connection(("127.0.0.1", mail_servers.plain)) as server, suppress(OSError):
                    threading.Thread(target=self.answer, args=(server,), daemon=True).start()
                    while line := self.rfile.readline():
                        if re.match(rb"\S+ UID SEARCH .*(FROM|SUBJECT|TEXT|HEADER)", line):
                            searches.append(line)
                            tag = line.split()[0]
                            while literal := re.search(rb"\{(\d+)(\+?)\}\r\n", line):
                                self.wfile.write(b"" if literal[2] else b"+ OK\r\n")
                                self.rfile.read(int(literal[1]))
                                line = self.rfile.readline()
                            line = b"%s UID SEARCH %s\r\n" % (tag, instead.encode())
                        server.sendall(line)

            def answer(self, server):
                with suppress(OSError, ValueError):
                    while data := server.recv(65536):
                        self.wfile.write(data.replace(b"STARTTLS", b"X-NO-TLS"))

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        port = self._server.server_address[1]
        self.table = mail_servers.table(starts_plain=True).replace(f":{mail_servers.plain}", f":{port}")
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
