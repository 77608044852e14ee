"""What holds for the arguments of every built-in tool."""

from typing import Annotated, get_args

import pytest
from pydantic import TypeAdapter, ValidationError

from support.tool_calls import built_in_tools

ACTION_FIELDS = {
    tool.name: field for tool in built_in_tools() for field in tool.model_fields.values() if field.alias == "action"
}


def action_of(tool, given):
    field = ACTION_FIELDS[tool]
    return TypeAdapter(Annotated[field.annotation, *field.metadata]).validate_python(given)


@pytest.mark.parametrize("tool", ACTION_FIELDS)
def test_an_action_is_taken_in_any_letter_case(tool):
    last = get_args(ACTION_FIELDS[tool].annotation)[-1]

    assert action_of(tool, f" {last.title()} ") == last
    with pytest.raises(ValidationError, match=last):
        action_of(tool, "dance")


@pytest.mark.parametrize(
    ("tool", "given", "meant"),
    [
        ("cron", "Delete", "remove"),
        ("mail", "REPLY", "send"),
        ("skills", "uninstall", "remove"),
        ("process", "stop", "kill"),
    ],
)
def test_an_action_is_taken_by_another_usual_name(tool, given, meant):
    assert action_of(tool, given) == meant
