"""Finds the JSON answer in a model's reply, which may have reasoning, a code fence or remarks around it."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from yabby.core.text import fix_surrogates

A = TypeVar("A", bound=BaseModel)

_DECODER = json.JSONDecoder(strict=False)  # models put real line breaks into long strings


def answer_in(reply: str, form: type[A]) -> A | None:
    """Return the last object that has a field of the form, since reasoning comes first. None if it does not fit."""
    objects = list(_objects(reply))
    try:
        answer = ([each for each in objects if each.keys() & form.model_fields.keys()] or objects)[-1]
        return form.model_validate_json(fix_surrogates(json.dumps(answer, ensure_ascii=False)))
    except (IndexError, ValidationError):
        return None


def _objects(text: str) -> Iterator[dict[str, Any]]:
    end = 0
    while (start := text.find("{", end)) >= 0:
        try:
            found, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1
        else:
            yield found
