"""Runs a Hugging Face tokenizer with its vocabulary on disk.

Loaded whole, the 250,000 pieces of a multilingual Unigram model take 280 MB. But only the pieces that occur in a text
can be its tokens. So each text gets a model of just those, and the library gives the same tokens as with all of them.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from tokenizers import Tokenizer
from tokenizers.models import Unigram

from yabby.models.embedding import files


class Token(NamedTuple):
    id: int
    start: int
    end: int
    """Its place in the text. A token that the tokenizer adds has no length."""


def split(tokenizer: dict[str, Any], folder: Path) -> None:
    """Write the content of a `tokenizer.json` to `folder`, with the pieces of a Unigram model in a database."""
    model = tokenizer["model"]
    (folder / files.VOCABULARY).unlink(missing_ok=True)
    if model.get("type") == "Unigram" and model.get("unk_id") is not None and not model.get("byte_fallback"):
        pieces = model["vocab"]
        with closing(sqlite3.connect(folder / files.VOCABULARY)) as database, database:
            database.execute("CREATE TABLE pieces (piece TEXT PRIMARY KEY, score REAL, id INTEGER) WITHOUT ROWID")
            rows = sorted((piece, score, at) for at, (piece, score) in enumerate(pieces))
            database.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?)", rows)
            database.execute("CREATE TABLE longest AS SELECT max(length(piece)) FROM pieces")
        # Every text's model needs these two: an unknown character is scored a little below the rarest piece.
        always = [pieces[model["unk_id"]], min(pieces, key=lambda each: each[1])]
        tokenizer = tokenizer | {"model": model | {"vocab": always, "unk_id": 0}, "added_tokens": []}
    (folder / files.TOKENIZER_RULES).write_text(json.dumps(tokenizer | {"padding": None, "truncation": None}))


class DiskTokenizer:
    def __init__(self, folder: Path) -> None:
        rules = (folder / files.TOKENIZER_RULES).read_text()
        self._tokenizer = Tokenizer.from_str(rules)
        self._database: sqlite3.Connection | None = None
        if (path := folder / files.VOCABULARY).exists():
            self._database = sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)
            self._database.execute("PRAGMA cache_size = -256")
            [self._longest] = self._database.execute("SELECT * FROM longest").fetchone()
            self._always = [piece for piece, _ in json.loads(rules)["model"]["vocab"]]

    def tokens(self, text: str) -> list[Token]:
        pieces = self._pieces_in(text, self._database) if self._database else None
        if pieces:
            self._tokenizer.model = Unigram([(piece, score) for piece, score, _ in pieces], 0, False)
        found = self._tokenizer.encode(text)
        return [
            Token(pieces[number][2] if pieces and not is_added else number, start, end)
            for number, is_added, (start, end) in zip(found.ids, found.special_tokens_mask, found.offsets, strict=True)
        ]

    def _pieces_in(self, text: str, database: sqlite3.Connection) -> list[tuple[str, float, int]]:
        """Return the pieces that occur in the text, each with its score and id. The unknown token comes first."""
        normalizer, splitter = self._tokenizer.normalizer, self._tokenizer.pre_tokenizer
        text = normalizer.normalize_str(text) if normalizer else text
        words = {word for word, _ in splitter.pre_tokenize_str(text)} if splitter else {text}
        parts = {
            word[at : at + size] for word in words for at in range(len(word)) for size in range(1, self._longest + 1)
        }
        wanted = json.dumps([*self._always, *parts.difference(self._always)], ensure_ascii=False)
        query = "SELECT piece, score, pieces.id FROM json_each(?) CROSS JOIN pieces ON piece = value ORDER BY key"
        return database.execute(query, [wanted]).fetchall()
