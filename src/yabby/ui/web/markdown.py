"""Renders a model's markdown as HTML. Every tag is made here: none comes from the text, or loads from elsewhere."""

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from yabby.channels.markdown_parser import PARSER, is_too_deep, loses_cells
from yabby.core.links import URL, canonical, site_of
from yabby.translations import Language
from yabby.ui.web.files import WorkspaceFile, WorkspaceFiles

LONGEST_FORMATTED = 200_000
MAX_ATTACHED = 10

# A slow lexer would block the gateway, so only the common ones are used, and only on short code.
_LEXERS = re.compile(
    "python|py|javascript|jsx?|typescript|ts|json|(?:ba|z)?sh|shell|console|html|xml|css|sql|ya?ml|toml|ini|diff|"
    "c|cpp|java|go|rust|ruby|php|swift|kotlin|csharp|dockerfile"
)
_LONGEST_COLOURED, _LONGEST_COLOURED_LINE = 10_000, 300
_MAX_LOOKED_UP = 200
_BETWEEN_NAMES = re.compile(r"[\s`'\"<>()\[\]*,;:，。：；、！？（）“”「」《》]+")
_FILE_NAME = re.compile(r".{1,300}\.[A-Za-z0-9]{1,6}")
# Chinese goes on after an address with no space. It is part of the address only where a name would begin.
_AFTER_AN_ADDRESS = re.compile(r"[\u3000-\u303f\uff00-\uffef]|(?<=[A-Za-z0-9])[\u3040-\U0003ffff]")
_PLAIN = RendererHTML()


class RenderedMarkdown:
    """A rendered text. `blocks` are its top-level elements; `attached` are non-text files that it only names."""

    def __init__(self, text: str, files: WorkspaceFiles, language: Language, is_whole: bool = True) -> None:
        self._files, self._language, self._is_whole = files, language, is_whole
        self._lines = re.split(r"\r\n?|\n", text)
        self._looked_up: dict[str, WorkspaceFile | None] = {}
        self._shown: set[WorkspaceFile] = set()
        tokens = PARSER.parse(text) if len(text) <= LONGEST_FORMATTED else []
        if not tokens or is_too_deep(tokens):
            self.blocks = [Markup('<p class="verbatim">{}</p>').format(text)] if text.strip() else []
        else:
            ends = [at + 1 for at, each in enumerate(tokens) if each.level == 0 and each.nesting < 1]
            self.blocks = [Markup(self._block(tokens[start:end])) for start, end in zip([0, *ends], ends, strict=False)]
        for word in _BETWEEN_NAMES.split(text[:LONGEST_FORMATTED]) if is_whole else ():
            if _FILE_NAME.fullmatch(word := word.rstrip(".!?")) and not self._find(word):
                starts = [each.end() for each in re.finditer(r"[^!-~]", word)]  # Chinese has no space before a name
                any(self._find(word[at:]) for at in starts[-30:])
        named = dict.fromkeys(filter(None, self._looked_up.values()))
        self.attached = [x for x in named if x.kind != "text" and x not in self._shown][:MAX_ATTACHED]

    def __html__(self) -> str:
        return "".join(self.blocks)

    def _find(self, path: str) -> WorkspaceFile | None:
        if path not in self._looked_up and len(self._looked_up) < _MAX_LOOKED_UP:
            self._looked_up[path] = self._files.find(path)
        return self._looked_up.get(path)

    def _block(self, tokens: Sequence[Token]) -> str:
        html, resume_at = [], 0
        for at, token in enumerate(tokens):
            if at < resume_at:
                continue
            match token.type:
                case "inline":
                    html.append(self._inline(token.children or []))
                case "fence" | "code_block":
                    html.append(self._code(token.content, next(iter(token.info.lower().split()), "")))
                case "table_open":
                    end = next(x for x in range(at, len(tokens)) if tokens[x].type == "table_close")
                    lines = self._lines[slice(*token.map or (0, 0))]
                    if loses_cells(lines, sum(each.type == "th_open" for each in tokens[at:end])):
                        html.append(self._code("\n".join(lines), ""))
                        resume_at = end + 1
                    else:
                        html.append('<div class="scrolls" tabindex="0"><table>')
                case "table_close":
                    html.append("</table></div>")
                case "th_open" | "td_open":
                    html.append(f'<{token.tag} class="{escape(str(token.attrs.get("style", "")).partition(":")[2])}">')
                case _:
                    html.append(_PLAIN.renderToken(tokens, at, PARSER.options, {}))
        return "".join(html)

    def _inline(self, tokens: Sequence[Token]) -> str:
        html: list[str] = []
        closing: list[str] = []
        for token in tokens:
            match token.type:
                case "link_open":
                    opening = self._link(str(token.attrs["href"]))
                    html.append(opening or "<span>")
                    closing.append("</a>" if opening else "</span>")
                case "link_close":
                    html.append(closing.pop())
                case "image":
                    html.append(self._image(str(token.attrs["src"]), token.content, is_linked=bool(closing)))
                case "code_inline":
                    found = self._find(token.content) if not closing and _FILE_NAME.fullmatch(token.content) else None
                    code = Markup("<code>{}</code>").format(token.content)
                    html.append(Markup('<a href="{}">{}</a>').format(found.viewer, code) if found else code)
                case "softbreak" | "hardbreak":
                    html.append("<br>")
                case _ if token.nesting:
                    html.append(f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>")
                case _:
                    html.append(escape(token.content) if closing else linked(token.content))
        return "".join(html)

    def _link(self, address: str) -> str:
        """Return the opening tag, or "" if the address leads neither to the web nor to a file."""
        if web := canonical(address):  # the site is shown beside the words, which could name another
            return _external_link(address, site_of(web))
        if address.lower().startswith("mailto:"):
            return _external_link(address, "")
        found = self._file_at(address)
        return Markup('<a href="{}">').format(found.viewer) if found else ""

    def _file_at(self, address: str) -> WorkspaceFile | None:
        with suppress(ValueError):
            if (parts := urlsplit(address)).scheme in ("", "sandbox", "attachment") and not parts.netloc:
                return self._find(unquote(address)) or self._find(unquote(parts.path))
        return None

    def _image(self, address: str, words: str, is_linked: bool) -> str:
        if (found := self._file_at(address)) and found.kind == "image":
            self._shown.add(found)
            return Markup('<img src="{}" alt="{}" loading="lazy">').format(found.source, words or found.real.name)
        _ = self._language
        label = words or (found.real.name if found else _("Picture"))
        text = escape(label if found else _("{name} (picture not loaded)", name=label))
        return f"{opening}{text}</a>" if not is_linked and (opening := self._link(address)) else text

    def _code(self, code: str, name: str) -> str:
        is_short = len(code) <= _LONGEST_COLOURED and max(map(len, code.split("\n"))) <= _LONGEST_COLOURED_LINE
        html = escape(code)
        if self._is_whole and is_short and _LEXERS.fullmatch(name):
            html = Markup(highlight(code, get_lexer_by_name(name, stripnl=False), HtmlFormatter(nowrap=True)))
        return Markup(
            '<figure class="code"><figcaption><span>{}</span><button type="button" class="quiet" data-copy>{}</button>'
            '</figcaption><pre tabindex="0"><code>{}</code></pre></figure>'
        ).format(name[:30], self._language("Copy"), html)


def linked(text: str) -> Markup:
    """Return plain text as HTML, with each web address as a link."""
    html: list[str] = []
    done = 0
    for found in URL.finditer(text):
        address = _AFTER_AN_ADDRESS.split(found[0])[0].rstrip(".,;:!?'*_]")
        address = address.rstrip(").,") if "(" not in address else address
        if canonical(address):
            html += [text[done : found.start()], _external_link(address, "") + address + Markup("</a>")]
            done = found.start() + len(address)
    return Markup().join([*html, text[done:]])


def _external_link(address: str, site: str) -> Markup:
    tag = Markup('<a href="{0}" title="{0}" data-site="{1}" target="_blank" rel="noopener noreferrer">')
    return tag.format(address, site)
