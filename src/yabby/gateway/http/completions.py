"""The OpenAI-compatible API. The caller is the owner, `model` is the agent, and `user` is the session."""

import asyncio
import base64
import json
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from secrets import token_hex
from typing import Any, Literal

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from yabby.config import routing
from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.errors import HaltedError, UsageError
from yabby.core.events import MessageReceived, ModelFailed, ModelReplied, NoteAdded, Status
from yabby.core.messages import NO_WORDS, OWNER, UserInput
from yabby.core.protocols import Clock
from yabby.core.text import quote
from yabby.core.tool import ToolError
from yabby.core.values import Image, Label
from yabby.features.approvals.answer import answer_in
from yabby.features.files import pictures
from yabby.gateway.inbound.attachments import untrusted
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.input_validation import MAX_MESSAGE_CHARACTERS, check_message
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import ReceiveMessages, Say, SessionRequest
from yabby.sessions.results import TurnResult
from yabby.sessions.session import Session
from yabby.shared.agents import Agents
from yabby.shared.halt import HaltSwitch
from yabby.shared.notifier import Notifier
from yabby.shared.open_approvals import OpenApprovals
from yabby.shared.pasted_keys import PastedKeys
from yabby.ui.web.http import Refusal, error_of, parsed
from yabby.ui.web.relay import Relay

MAX_PICTURES = 20
_KEEP_ALIVE_SECONDS = 15
_INSTRUCTING = ("system", "developer")


class _Link(BaseModel):
    url: str


class _Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: _Link | None = None


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None

    @property
    def parts(self) -> list[_Part]:
        return [_Part(type="text", text=self.content)] if isinstance(self.content, str) else self.content or []

    @property
    def text(self) -> str:
        return "\n".join(each.text for each in self.parts if each.text)

    @property
    def label(self) -> Label:
        return Label.OWNER if self.role in (*_INSTRUCTING, "user") else Label.UNTRUSTED


class _Options(BaseModel):
    include_usage: bool | None = None


class _Body(BaseModel):
    model: str = MAIN
    messages: list[_Message] = Field(min_length=1)
    user: str | None = None
    stream: bool | None = None
    stream_options: _Options | None = None


class _StreamedText:
    """The text sent so far, which cannot be taken back. What a retry repeats of a broken reply is sent only once."""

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


@dataclass
class CompletionRoutes:
    _config: ConfigSource
    _clock: Clock
    _halt: HaltSwitch
    _sessions: Sessions
    _agents: Agents
    _approvals: OpenApprovals
    _notifier: Notifier
    _commands: ChatCommands
    _keys: PastedKeys

    def routes(self) -> list[Route]:
        return [
            Route("/v1/chat/completions", self._complete, methods=["POST"]),
            Route("/v1/models", self._list_models),
            Route("/v1/models/{name:path}", self._model),
        ]

    async def _list_models(self, request: Request) -> Response:
        return JSONResponse({"object": "list", "data": list(map(_model_fields, self._config.current.agents))})

    async def _model(self, request: Request) -> Response:
        return JSONResponse(_model_fields(self._agent(request.path_params["name"])))

    def _agent(self, model: str) -> str:
        """Return the agent that `model` names. OpenClaw's names work too, so its clients need no change."""
        is_agent = model.lower() in self._config.current.agents
        name = model if is_agent else re.sub(r"(?i)^(yabby|openclaw)([/:](default$)?|$)", "", model)
        try:
            return self._agents.named(name or MAIN)
        except UsageError as error:
            raise Refusal(404, f"The model is the name of an agent. {error}") from None

    async def _complete(self, request: Request) -> Response:
        body = await parsed(request, _Body)
        self._config.refresh()
        key = request.headers.get("x-openclaw-session-key") or body.user or f"api:{token_hex(6)}"
        session = self._sessions.get(key, self._agent(body.model))
        asked = await self._session_request(body.messages, session)
        typed = asked.command(self._commands)
        if typed and typed.name in ("approve", "deny"):  # a caller without `user` is a new session
            agent, key = self._approvals.asker(answer_in(typed.argument)[0]) or (session.journal.agent, key)
            session = self._sessions.get(key, agent)
        if self._halt.is_on and not typed:
            raise HaltedError
        relay = Relay(session, asked, request)
        head = {"id": f"chatcmpl-{token_hex(12)}", "created": int(self._clock.now().timestamp()), "model": body.model}
        if body.stream:
            chunks = self._chunks(session, relay, head, bool(body.stream_options and body.stream_options.include_usage))
            return StreamingResponse(chunks, media_type="text/event-stream", headers={"Cache-Control": "no-cache"})
        result = await self._result(session, relay)
        message = {"role": "assistant", "content": result.reply}
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(session)}
        completion = {**head, "object": "chat.completion", "choices": [choice], "usage": _usage(result)}
        return JSONResponse(completion | _yabby_fields(result))

    async def _session_request(self, messages: Sequence[_Message], session: Session) -> SessionRequest[None]:
        """Make a request of the trailing user messages. Only a new session takes the earlier history as well."""
        run = list(takewhile(lambda each: each.role == "user", reversed(messages)))[::-1]
        if not run:
            raise UsageError("The last message must have the role user.")
        # After a failure, or a command that had no reply, a client sends the same messages again before the new one.
        events, mask = session.journal.events, self._config.current.secrets.mask
        recent = [each.text for each in events if isinstance(each, MessageReceived)][-len(run) :]
        new = [*(x for x in run[:-1] if mask(x.text) not in recent and not self._commands.parse(x.text)), run[-1]]
        noted = {each.text for each in events if isinstance(each, NoteAdded)}
        earlier = [x for x in messages[: -len(run)] if session.journal.is_new or x.role in _INSTRUCTING]
        earlier = [each for each in earlier if each.text and mask(_as_note(each)) not in noted]
        text = "\n\n".join(each.text for each in new)
        urls = [part.image_url.url for each in new for part in each.parts if part.image_url]
        if not urls:
            check_message(text)
            if command := self._commands.parse(new[-1].text):
                if len(new) > 1 and command.name != "stop":
                    raise UsageError("Send a command in a request of its own. Nothing was done.")
                return Say(new[-1].text)
        if len(urls) > MAX_PICTURES or sum(len(each.text) for each in (*earlier, *new)) > MAX_MESSAGE_CHARACTERS:
            raise UsageError(f"A request may have {MAX_PICTURES} pictures and {MAX_MESSAGE_CHARACTERS:,} characters.")
        notes = [NoteAdded(text=self._note_on(each), label=each.label) for each in earlier]
        if urls:
            notes.append(untrusted("The next message came with pictures.", await asyncio.to_thread(_pictures, urls)))
        return ReceiveMessages((UserInput(text or NO_WORDS, notes=tuple(notes)),))

    def _note_on(self, message: _Message) -> str:
        """A key in the owner's own words is stored when the request runs. Any other is only hidden."""
        note = _as_note(message)
        return note if message.label is Label.OWNER else self._keys.hide_in(note)

    async def _result(self, session: Session, relay: Relay[None]) -> TurnResult:
        result, _ = await relay.outcome()
        chat = routing.owner_chat(self._config.current.settings, session.journal.agent)
        if result.status is Status.NEEDS_APPROVAL and chat not in (OWNER, session.state.turn.chat):
            for card in session.approvals():  # most clients show only the content, which is empty
                self._notifier.send_card(card, chat)
        if result.status is Status.FAILED and not result.reply:
            raise Refusal(502, " ".join(result.notices))
        return result

    async def _chunks(
        self, session: Session, relay: Relay[None], head: dict[str, object], with_usage: bool
    ) -> AsyncIterator[str]:
        def line(**fields: Any) -> str:
            return f"data: {json.dumps({**head, 'object': 'chat.completion.chunk', **fields})}\n\n"

        def delta(finish: str | None = None, **fields: str) -> list[dict[str, object]]:
            return [{"index": 0, "delta": fields, "finish_reason": finish}]

        yield line(choices=delta(role="assistant", content=""))
        words = _StreamedText()
        async for item in relay.items(_KEEP_ALIVE_SECONDS):
            if item == "":
                yield ": working\n\n"
            elif isinstance(item, str) and (more := words.more(item)):
                yield line(choices=delta(content=more))
            elif isinstance(item, ModelReplied | ModelFailed):
                words.end(is_void=isinstance(item, ModelFailed))
        try:
            result = await self._result(session, relay)
        except Exception as error:
            yield f"data: {json.dumps(error_of(error, self._config.current.secrets)[1])}\n\n"
        else:
            yield line(choices=delta(_finish_reason(session)), **_yabby_fields(result))
            if with_usage:
                yield line(choices=[], usage=_usage(result))
        yield "data: [DONE]\n\n"


def _model_fields(agent: str) -> dict[str, object]:
    return {"id": agent, "object": "model", "created": 0, "owned_by": "yabby"}


def _as_note(message: _Message) -> str:
    is_instruction = message.role in _INSTRUCTING
    heading = "The owner's app gives these instructions" if is_instruction else f"Earlier, with the role {message.role}"
    return f"{heading}:\n{quote(message.text)}\n"


def _pictures(urls: Sequence[str]) -> tuple[Image, ...]:
    if not all(re.match(r"data:[^,]*;base64,", url) for url in urls):
        raise UsageError("A picture must be sent as a base64 data: URL. Put a link in the text instead.")
    try:
        files = [base64.b64decode(url.partition(",")[2]) for url in urls]
        if not all(pictures.is_image(each[:1024]) for each in files):
            raise ValueError
        return tuple(pictures.image(each)[0] for each in files)
    except (ValueError, ToolError):
        raise UsageError("A picture cannot be opened. Send PNG, JPEG, GIF or WebP.") from None


def _finish_reason(session: Session) -> str:
    return "length" if (reply := session.state.turn.reply) and reply.cut else "stop"


def _usage(result: TurnResult) -> dict[str, object]:
    used = result.usage
    return {
        "prompt_tokens": used.input_tokens,
        "completion_tokens": used.output_tokens,
        "total_tokens": used.input_tokens + used.output_tokens,
        "prompt_tokens_details": {"cached_tokens": used.cached_tokens},
    }


def _yabby_fields(result: TurnResult) -> dict[str, object]:
    return {"yabby": {"session": result.session, "status": result.status, "notices": result.notices}}
