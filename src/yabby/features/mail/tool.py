"""The `mail` tool. It is a tool rather than a skill's script, so that the gate can tell a deletion from a search."""

import asyncio
import mimetypes
import re
from datetime import date
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import format_datetime, getaddresses, make_msgid
from typing import Annotated, ClassVar, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.language.service_words import REPLY_PREFIX
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.secrets import Secrets
from yabby.core.text import counted, file_name, fix_surrogates, one_line
from yabby.core.text_file import EncodingError, decode
from yabby.core.tool import ONE_OR_MANY, Output, OutputBudget, Tool, ToolError, with_synonyms
from yabby.core.values import Action, Effect, Label, Permit, Text
from yabby.features.files.paths import Paths, explain_os_errors, file_stamps, free_path, input_path, save_file
from yabby.features.mail.account import MailAccount
from yabby.features.mail.client import Mailbox, MailLogin, MessageSummary
from yabby.features.mail.search import MailQuery
from yabby.features.web.response_text import Page, page_of
from yabby.net import NetError
from yabby.workspace import Workspace
from yabby.workspace.disk import read_file

MAIL = "mail"
PAGE_SIZE, MAX_DELETED, MAX_RECIPIENTS, MAX_PARTS = 25, 100, 50, 200
MAX_SENT_MEGABYTES = 25

# The registered names of the encodings that Python calls something else.
_MIME_CHARSETS = {
    "utf-16-le": "utf-16le",
    "utf-16-be": "utf-16be",
    "cp1251": "windows-1251",
    "cp1252": "windows-1252",
    "cp932": "shift_jis",
    "cp949": "euc-kr",
    "cp950": "big5",
    "big5hkscs": "big5-hkscs",
}

_ADDRESS = re.compile(r"[\w.+=#&'-]+@[\w-]+(?:\.[\w-]+)*", re.A)
_WORD = re.compile(r'[^\x00-\x20\x7f(){}\[\]%*\\"，、；。]+')  # without what means something to IMAP


def _addresses(given: list[str]) -> list[str]:
    """Return bare addresses without names, so that the approval card shows exactly where the mail goes."""
    found = [x for _, x in getaddresses([re.sub("[;，；、]", ",", each).strip(" ,") for each in given if each.strip()])]
    if len(found) > MAX_RECIPIENTS or not all(map(_ADDRESS.fullmatch, found)):
        raise ValueError(f"must be up to {MAX_RECIPIENTS} addresses, such as sam@example.org")
    return found


Line = Annotated[Text, Field(max_length=500), AfterValidator(lambda text: " ".join(text.replace("\0", " ").split()))]
Recipients = Annotated[list[str], ONE_OR_MANY, AfterValidator(_addresses)]
Id = Annotated[int, Field(gt=0, lt=2**32)]


class Mail(Tool):
    """Email: search the mailbox or inbox, read a message by its id, send or reply, delete, or list folders. Sending and
    deleting ask the owner."""

    name: ClassVar[str] = MAIL
    overridable: ClassVar[bool] = True

    do: Annotated[
        Literal["search", "read", "send", "delete", "folders"],
        with_synonyms({"list": "search", "reply": "send"}),
    ] = Field(default="search", alias="action")
    folder: Annotated[Line, AfterValidator(lambda name: name or "INBOX")] = "INBOX"
    id: Id | None = Field(default=None, description="To read, or that send replies to")
    query: Line | None = Field(default=None, description="Words anywhere in it")
    sender: Line | None = None
    unread: bool = False
    since: date | None = None
    before_id: Id | None = None
    offset: int | None = Field(default=None, ge=0)
    save_attachments: bool = False
    to: Recipients = Field(default=[])
    cc: Recipients = Field(default=[])
    subject: Line | None = None
    text: Text = Field(default="", max_length=200_000)
    files: Paths = Field(default=[], max_length=20)
    messages: dict[Id, Line] = Field(
        default={}, max_length=MAX_DELETED, description='To delete: each id with its exact subject, {"7": "Hello"}'
    )

    @classmethod
    def check_setup(cls, config: ConfigSource) -> None:
        if problem := MailAccount(config).problem:
            raise YabbyError(problem)

    def action(self, mail: MailAccount, workspace: Workspace) -> Action:
        if not mail.login:
            raise ToolError(mail.problem, Label.OWNER)
        needs = {"read": ("id",), "delete": ("messages",), "send": ("to", "id" if self.id else "subject")}
        if missing := [each for each in needs.get(self.do, ()) if not getattr(self, each)]:
            raise ToolError(f"Not run: {self.do} needs {missing[0]}.", Label.OWNER)
        if self.do == "delete":  # no grant covers this
            target = Notice(
                "mail: {n} in {folder} of {address}",
                n=len(self.messages),
                folder=self.folder,
                address=mail.login.address,
            )
            return Action(effect=Effect.IRREVERSIBLE, account=MAIL, verb="delete", target=target)
        if self.do == "send":
            everyone = dict.fromkeys(each.lower() for each in [*self.to, *self.cc])
            return Action(
                effect=Effect.IRREVERSIBLE,
                account=MAIL,
                verb="send",
                target=Notice("mail to {people}", people=Notice.joined(", ", everyone)),
                caution=Notice("mail cannot be called back"),
                permits=tuple(Permit(verb="send mail to", target=each) for each in everyone),
                sites=tuple(dict.fromkeys(each.rpartition("@")[2] for each in everyone)),
                carries=file_stamps(workspace, self.files),
            )
        effect = Effect.UNDOABLE if self.save_attachments else Effect.LOOK
        verb = "search" if self.do == "search" else "read"
        return Action(effect=effect, account=MAIL, verb=verb, target=Notice("mail in {folder}", folder=self.folder))

    async def run(
        self,
        mail: MailAccount,
        workspace: Workspace,
        secrets: Secrets,
        clock: Clock,
        zone: ZoneInfo,
        budget: OutputBudget,
    ) -> Output | str:
        assert mail.login
        mailbox = Mailbox(mail.login)
        try:
            match self.do:
                case "folders":
                    return "\n".join(await asyncio.to_thread(mailbox.folders))
                case "search":
                    return await self._search(mailbox, zone)
                case "read":
                    page = await self._read(mailbox, workspace, secrets)
                    return page.part(self.offset or 0, budget, finds_links=False)
                case "send":
                    now = format_datetime(clock.now().astimezone(zone))
                    return await self._send(mailbox, mail.login, workspace, now)
            fate = await asyncio.to_thread(mailbox.delete, self.folder, self.messages)
        except NetError as error:
            raise ToolError(str(error)) from None
        except asyncio.CancelledError:
            mailbox.abort()  # its thread would otherwise go on
            raise
        template = "Deleted mail: {messages} from {folder}, {fate}."
        done = Notice(template, messages=len(self.messages), folder=self.folder, fate=fate)
        return Output(done, notice=done)

    async def _search(self, mailbox: Mailbox, zone: ZoneInfo) -> str:
        wanted = {"FROM": self.sender, "SUBJECT": self.subject, "TEXT": self.query}
        words = {key: _WORD.findall(text or "") for key, text in wanted.items()}
        query, skip = MailQuery(words, self.unread, self.since, self.before_id), self.offset or 0
        found, summaries = await asyncio.to_thread(mailbox.search, self.folder, query, skip, PAGE_SIZE)
        count = len(found.ids)
        lines = await asyncio.to_thread(lambda: [_result_line(each, zone) for each in summaries])
        more = f" For older ones, use offset={skip + PAGE_SIZE}." if skip + PAGE_SIZE < count else ""
        if found.unsearched:
            more += (
                f" This is incomplete: it has not searched {counted(found.unsearched, 'older message')}."
                f" To go on, search again with before_id={found.oldest_searched}."
            )
        return "\n".join([*lines, f"[{count:,} found in {self.folder}.{more}]"])

    async def _read(self, mailbox: Mailbox, workspace: Workspace, secrets: Secrets) -> Page:
        from yabby.net import html_to_markdown

        message = await asyncio.to_thread(mailbox.read, self.folder, self.id or 0)
        parts, lines, texts = await asyncio.to_thread(message.parts), [message.heading], []
        for part in parts[:MAX_PARTS]:
            if part.name and self.save_attachments:
                lines.append(await save_file(workspace, free_path(workspace, file_name(part.name)), part.data))
            elif part.name:
                lines.append(f"Attached: {file_name(part.name)}")
            elif part.content_type.startswith("text/html") and part.data.strip():
                texts.append((await page_of(part.as_response(), secrets)).text)
            else:
                texts.append(await asyncio.to_thread(html_to_markdown.decode, part.as_response()))
        if len(parts) > MAX_PARTS:
            lines.append(f"[And {counted(len(parts) - MAX_PARTS, 'more part')}.]")
        text = html_to_markdown.strip_invisible("\n\n".join(["\n".join(lines), *map(str.strip, texts)]))
        return Page(secrets.mask(fix_surrogates(text)))

    async def _send(self, mailbox: Mailbox, account: MailLogin, workspace: Workspace, now: str) -> Output:
        message, subject = EmailMessage(), self.subject
        if self.id:
            earlier = (await asyncio.to_thread(mailbox.summary, self.folder, self.id or 0)).fields
            subject = subject or "Re: " + REPLY_PREFIX.sub("", earlier["subject"])
            if ids := re.findall(r"<[!-;=?-~]{1,250}>", f"{earlier['references']} {earlier['message-id']}"):
                message["In-Reply-To"], message["References"] = ids[-1], " ".join(ids[-20:])
        message["From"], message["To"] = Address(account.name, addr_spec=account.address), ", ".join(self.to)
        if self.cc:
            message["Cc"] = ", ".join(self.cc)
        # The library decodes "=?...?=" in a header that it is given, and line ends could be hidden in that.
        message["Subject"], message["Date"] = (subject or "").replace("=?", "= ?"), now
        message["Message-ID"] = make_msgid(domain=account.address.rpartition("@")[2])
        message.set_content(self.text, cte="quoted-printable")
        bytes_left = MAX_SENT_MEGABYTES * 1_000_000
        for each in self.files:
            with explain_os_errors(workspace, input_path(workspace, each), each) as real:
                data = read_file(real, MAX_SENT_MEGABYTES)
            if (bytes_left := bytes_left - len(data)) < 0:
                raise ToolError(f"Nothing was sent: files may have {MAX_SENT_MEGABYTES} MB in all.", Label.OWNER)
            kind, compression = mimetypes.guess_type(real.name)
            kind = kind if kind and not compression and "message/" not in kind else "application/octet-stream"
            main, _, sub = kind.partition("/")
            charset = _charset_of(data) if main == "text" else {}
            message.add_attachment(data, maintype=main, subtype=sub, filename=file_name(real.name), params=charset)
        refused = await asyncio.to_thread(mailbox.send, message, [*self.to, *self.cc])
        reached = ", ".join(each for each in [*self.to, *self.cc] if each not in refused)
        some_refused = Notice("The server refused {people}.", people=", ".join(refused)) if refused else None
        done = Notice.sentences(Notice("Sent mail to {people}.", people=reached), some_refused)
        return Output(done, Label.OWNER, notice=done)


def _result_line(found: MessageSummary, zone: ZoneInfo) -> str:
    date = f"{found.at.astimezone(zone):%Y-%m-%d %H:%M}" if found.at else ""
    unread = " · unread" if found.is_unread else ""
    return f"{found.id} · {date}{unread} · {one_line(found.fields['from'], 100)} · {found.subject}"


def _charset_of(data: bytes) -> dict[str, str]:
    """Return the parameter that lets the recipient's program read a text file, which is sent byte for byte."""
    try:
        file = decode(data)
    except EncodingError:
        return {}
    if file.has_bom and file.codec.startswith("utf-16"):
        return {"charset": "utf-16"}  # the names with a byte order would make the mark a character
    return {"charset": _MIME_CHARSETS.get(file.codec, file.codec)}
