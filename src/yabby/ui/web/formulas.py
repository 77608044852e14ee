"""Finds the LaTeX formulas in a model's markdown, and turns them into MathML, which browsers draw without a script."""

import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markupsafe import Markup, escape

LONGEST = 2_000
"""The characters of a formula. A longer one is shown as it was written."""

_MAX_LINES = 60
_CLOSING = {"$$": "$$", "\\[": "\\]"}
_IN_A_LINE = re.compile(
    rf"(?P<mark>\$\$)(.{{1,{LONGEST}}}?)\$\$"
    rf"|\\\[((?:\\\\|(?!\\[\[\]]).){{1,{LONGEST}}}+)\\\]"  # it ends at the next opening mark, so no text is read twice
    r"|\\\(((?:\\\\|(?!\\[()]).){1,300}+)\\\)"
    r"|\$([^\s$`](?:[^$`\n]{0,300}[^\s$`])?)\$(?![0-9A-Za-z])",
    re.S,
)
# Prices, shell variables and escaped brackets use the same marks, so what stands between them must look like maths.
_LOOKS_LIKE_MATHS = re.compile(r"\\[A-Za-z]{2}|\^|_\{|\b[A-Za-z]_\w\b|^\s*[A-Za-z]\s*$|\b[A-Za-z]\)? ?[=<>+] ?[\w-]")
_IS_PROSE = re.compile(r"(?:[^\W\d_]{2,}+|[\s,.，、])*+|.*\$.*", re.S)  # as between price levels: "$$ or $$$"
# Three words in a row, or a shell variable in a path, as in "$HOME/bin".
_HAS_WORDS = re.compile(r"(?<![\\\w{])[A-Za-z]{3,} [A-Za-z]{2,} [A-Za-z]{3,}|^[A-Z_]{3,}[/:]")
# The converter knows few of the environments with several lines. These are the nearest ones that it does know.
_ALIGNED = re.compile(r"\\(begin|end)\{(?:aligned|alignat\*?|alignedat|eqnarray\*?|flalign\*?)\}(?:\{\d\})?")
_GATHERED = re.compile(r"\\(begin|end)\{(?:gathered|gather\*?|multline\*?)\}")
_LINE_SPACING = re.compile(r"(?<=\\\\)\[-?[\d.]+[a-z]{2}\]")  # as in \\[2pt]
_TAGS = re.compile(
    "math|m(?:i|n|o|text|space|row|frac|sqrt|root|style|padded|phantom|enclose|sub|sup|subsup|under|over|underover)"
    "|mt(?:able|r|d)"
)
_ATTRIBUTES = re.compile(
    "display|displaystyle|scriptlevel|mathvariant|form|fence|stretchy|accent|movablelimits|linethickness|[lr]space"
    "|m(?:in|ax)size|width|columnalign|notation"
)


def with_formulas(parser: MarkdownIt) -> MarkdownIt:
    """Make the parser give each formula as one "formula" token, whose `markup` is the text as it was written."""
    parser.block.ruler.before("fence", "formula", _block, {"alt": ["paragraph"]})
    parser.inline.ruler.before("escape", "formula", _inline)
    return parser


def _block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Take a formula whose marks stand on lines of their own. Its lines could pass for a list or a heading."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].strip()

    if not (closing := _CLOSING.get(opening := line(first))):
        return False
    marks = (at for at in range(first + 1, min(end, first + _MAX_LINES)) if line(at) in (opening, closing))
    if not (last := next(marks, None)) or line(last) != closing:
        return False
    if not silent:
        token, lines = state.push("formula", "math", 0), list(map(line, range(first, last + 1)))
        token.content, token.markup, token.info = "\n".join(lines[1:-1]), "\n".join(lines), "block"
        state.line = last + 1
    return True


def _inline(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\" or not (found := _IN_A_LINE.match(state.src, state.pos, state.posMax)):
        return False
    latex = found[found.lastindex or 0]
    is_plainly_marked = found[0].startswith("\\(") or (found["mark"] and not _IS_PROSE.fullmatch(latex))
    if not (is_plainly_marked or _LOOKS_LIKE_MATHS.search(latex)):
        return False
    if "\\" not in found[0] and _HAS_WORDS.search(latex):
        return False
    if not silent:
        token = state.push("formula", "math", 0)
        token.content, token.markup = latex, found[0]
        token.info = "block" if found[0].startswith(("$$", "\\[")) else "inline"
    state.pos = found.end()
    return True


def mathml(latex: str, display: str) -> Markup | None:
    """Return the formula's markup, or None if it cannot be read. `display` is "block" or "inline"."""
    if len(latex) > LONGEST or re.search(r"\\(?:def|(?:re)?newcommand|newenvironment)\b", latex):  # these can explode
        return None
    try:
        formula = convert_to_element(latex := _simplified(latex), display=display)
        if formula.find("./mrow/mspace[@linebreak]") is not None:  # browsers break a line only between a table's rows
            environment = "align*" if "&" in latex else "matrix"
            formula = convert_to_element(rf"\begin{{{environment}}}{latex}\end{{{environment}}}", display=display)
        return _markup(formula)
    except Exception:  # the converter's errors have no common base
        return None


def _simplified(latex: str) -> str:
    """Rewrite what the converter would otherwise draw as literal text."""
    latex = _LINE_SPACING.sub("", latex)
    return _GATHERED.sub(r"\\\1{matrix}", _ALIGNED.sub(r"\\\1{align*}", latex))


def _markup(element: Element) -> Markup:
    """Write only known tags and attributes, since LaTeX can also ask for links and styles."""
    tag = element.tag if _TAGS.fullmatch(element.tag) else "mrow"
    known = [(name, value) for name, value in element.attrib.items() if _ATTRIBUTES.fullmatch(name)]
    attributes = Markup().join(Markup(' {}="{}"').format(*each) for each in known)
    content = escape(html.unescape(element.text or "")) + Markup().join(map(_markup, element))
    return Markup("<{0}{1}>{2}</{0}>").format(tag, attributes, content)
