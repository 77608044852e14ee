"""Renders a model's markdown as HTML. Every tag is made here: none comes from the text, or loads from elsewhere."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from urllib.parse import unquote, urlsplit

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from rich.cells import cell_len

from yabby.channels.markdown_parser import is_too_deep, loses_cells, new_parser
from yabby.core.links import URL, canonical, site_of
from yabby.translations import Language
from yabby.ui.web.file_names import FileNameFinder
from yabby.ui.web.files import WorkspaceFile, WorkspaceFiles
from yabby.ui.web.formulas import mathml, with_formulas

LONGEST_FORMATTED = 200_000
MAX_ATTACHED = 10

# A slow lexer would block the gateway, so only the common ones are used, and only on short code.
_LEXERS = re.compile(
    "python|py|javascript|jsx?|typescript|ts|json|(?:ba|z)?sh|shell|console|html|xml|css|sql|ya?ml|toml|ini|diff|"
    "c|cpp|java|go|rust|ruby|php|swift|kotlin|csharp|dockerfile"
)
_LONGEST_COLOURED, _LONGEST_COLOURED_LINE = 10_000, 300
_LONGEST_LIST_OF_FILES = 500
_MAX_FORMULAS = 200
_COLUMN_WIDTHS = ((23, "width-14"), (17, "width-11"), (13, "width-8"), (9, "width-6"), (7, "width-4"), (0, ""))
"""The class of a column whose longest cell takes at least that many columns of text. It names a width in ems."""
_TASK = re.compile(r"\[([ xX])\] +")
_LINE_BREAK = re.compile(r"<br ?/?>", re.I)
_FILE_NAME = re.compile(r".{1,300}\.[A-Za-z0-9]{1,6}")
# Chinese goes on after an address with no space. It is part of the address only where a name would begin.
_AFTER_AN_ADDRESS = re.compile(r"[\u3000-\u303f\uff00-\uffef]|(?<=[A-Za-z0-9])[\u3040-\U0003ffff]")
# On a Chinese page, Chromium would take a font whose brackets do not stretch.
_FORMULA = Markup('<span class="formula is-{}" lang="en">{}</span>')
PARSER = with_formulas(new_parser())
_PLAIN = RendererHTML()


class RenderedMarkdown:
    """A rendered text. `blocks` are its top-level elements; `attached` are non-text files that it only names."""

    def __init__(self, text: str, files: WorkspaceFiles, language: Language, is_whole: bool = True) -> None:
        self._names, self._language, self._is_whole = FileNameFinder(files), language, is_whole
        self._formulas_left = _MAX_FORMULAS
        self._lines = re.split(r"\r\n?|\n", text)
        self._shown: set[WorkspaceFile] = set()
        tokens = PARSER.parse(text) if len(text) <= LONGEST_FORMATTED else []
        if not tokens or is_too_deep(tokens):
            self.blocks = [Markup('<p class="verbatim">{}</p>').format(text)] if text.strip() else []
        else:
            ends = [at + 1 for at, each in enumerate(tokens) if each.level == 0 and each.nesting < 1]
            self.blocks = [Markup(self._block(tokens[start:end])) for start, end in zip([0, *ends], ends, strict=False)]
        self.attached = [x for x in self._names.found if x.kind != "text" and x not in self._shown][:MAX_ATTACHED]

    def __html__(self) -> str:
        return "".join(self.blocks)

    def _block(self, tokens: Sequence[Token]) -> str:
        html, resume_at = [], 0
        widths: Iterator[str] = iter(())
        for at, token in enumerate(tokens):
            if at < resume_at:
                continue
            match token.type:
                case "inline":
                    is_an_item = at > 1 and tokens[at - 2].type == "list_item_open"
                    html.append(self._item(token.children or []) if is_an_item else self._inline(token.children or []))
                case "formula":
                    html.append(self._formula(token))
                case "fence" | "code_block":
                    language = next(iter(token.info.lower().split()), "")
                    formula = self._mathml(token.content, "block") if language == "math" else None
                    html.append(formula or self._code(token.content, language))
                case "table_open":
                    end = next(x for x in range(at, len(tokens)) if tokens[x].type == "table_close")
                    lines = self._lines[slice(*token.map or (0, 0))]
                    if loses_cells(lines, sum(each.type == "th_open" for each in tokens[at:end])):
                        html.append(self._code("\n".join(lines), ""))
                        resume_at = end + 1
                    else:
                        html.append('<div class="scrolls" tabindex="0"><table>')
                        widths = cycle(_column_widths(tokens[at:end]))
                case "table_close":
                    html.append("</table></div>")
                case "th_open" | "td_open":
                    alignment = str(token.attrs.get("style", "")).partition(":")[2]
                    html.append(f'<{token.tag} class="{escape(f"{alignment} {next(widths)}".strip())}">')
                case _:
                    html.append(_PLAIN.renderToken(tokens, at, PARSER.options, {}))
        return "".join(html)

    def _item(self, tokens: Sequence[Token]) -> str:
        """Render a list item's first paragraph, which may begin with a task's box."""
        if not (tokens and tokens[0].type == "text" and (task := _TASK.match(tokens[0].content))):
            return self._inline(tokens)
        box = f'<input type="checkbox" class="task" disabled{"" if task[1] == " " else " checked"}>'
        return box + self._inline([tokens[0].copy(content=tokens[0].content[task.end() :]), *tokens[1:]])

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
                    found = None if closing else self._file_in_code(token.content)
                    code = Markup("<code>{}</code>").format(token.content)
                    html.append(Markup('<a href="{}">{}</a>').format(found.viewer, code) if found else code)
                case "formula":
                    html.append(self._formula(token))
                case "softbreak" | "hardbreak":
                    html.append("<br>")
                case _ if token.nesting:
                    html.append(f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>")
                case _:
                    lines = _LINE_BREAK.split(token.content)
                    html.append("<br>".join(escape(x) if closing else linked(x, self._with_files) for x in lines))
        return "".join(html)

    def _with_files(self, text: str) -> Markup:
        """Return plain text with each file's name as a link. A streaming reply is drawn too often for that."""
        html, done = list[str](), 0
        for start, end, file in self._names.names_in(text) if self._is_whole else ():
            html += [text[done:start], Markup('<a href="{}">{}</a>').format(file.viewer, text[start:end])]
            done = end
        return Markup().join([*html, text[done:]])

    def _file_in_code(self, code: str) -> WorkspaceFile | None:
        return self._names.file_named(code) if _FILE_NAME.fullmatch(code) else None

    def _formula(self, token: Token) -> str:
        return self._mathml(token.content, token.info) or Markup('<code class="verbatim">{}</code>').format(
            token.markup
        )

    def _mathml(self, latex: str, display: str) -> str | None:
        self._formulas_left -= 1
        markup = mathml(latex, display) if self._formulas_left >= 0 else None
        return markup and _FORMULA.format(display, markup)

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
                return self._names.file_named(unquote(address)) or self._names.file_named(unquote(parts.path))
        return None

    def _image(self, address: str, words: str, is_linked: bool) -> str:
        if (found := self._file_at(address)) and found.kind == "image":
            self._shown.add(found)
            return Markup('<img src="{}" alt="{}" loading="lazy">').format(found.source, words or found.name)
        _ = self._language
        label = words or (found.name if found else _("Picture"))
        text = escape(label if found else _("{name} (picture not loaded)", name=label))
        return f"{opening}{text}</a>" if not is_linked and (opening := self._link(address)) else text

    def _code(self, code: str, name: str) -> str:
        is_short = len(code) <= _LONGEST_COLOURED and max(map(len, code.split("\n"))) <= _LONGEST_COLOURED_LINE
        html = self._with_files(code) if not name and len(code) <= _LONGEST_LIST_OF_FILES else escape(code)
        if self._is_whole and is_short and _LEXERS.fullmatch(name):
            html = Markup(highlight(code, get_lexer_by_name(name, stripnl=False), HtmlFormatter(nowrap=True)))
        return Markup(
            '<figure class="code"><figcaption><span>{}</span><button type="button" class="quiet" data-copy>{}</button>'
            '</figcaption><pre tabindex="0"><code>{}</code></pre></figure>'
        ).format(name[:30], self._language("Copy"), html)


def _column_widths(table: Sequence[Token]) -> list[str]:
    cells = [x for x in table if x.type == "inline"]
    longest = [0] * sum(each.type == "th_open" for each in table)
    for at, cell in enumerate(cells):
        text = "".join(each.content for each in cell.children or ())
        widest = max(cell_len(line[:30]) for line in _LINE_BREAK.split(text))
        longest[at % len(longest)] = max(longest[at % len(longest)], widest)
    return [next(name for least, name in _COLUMN_WIDTHS if width >= least) for width in longest]


def linked(text: str, between: Callable[[str], Markup] = escape) -> Markup:
    """Return plain text as HTML, with each web address as a link. `between` renders the text around them."""
    html: list[str] = []
    done = 0
    for found in URL.finditer(text):
        address = _AFTER_AN_ADDRESS.split(found[0])[0].rstrip(".,;:!?'*_]")
        address = address.rstrip(").,") if "(" not in address else address
        if canonical(address):
            html += [between(text[done : found.start()]), _external_link(address, "") + address + Markup("</a>")]
            done = found.start() + len(address)
    return Markup().join([*html, between(text[done:])])


def _external_link(address: str, site: str) -> Markup:
    tag = Markup('<a href="{0}" title="{0}" data-site="{1}" target="_blank" rel="noopener noreferrer">')
    return tag.format(address, site)
