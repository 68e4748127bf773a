"""Reads tool calls out of a reply, with the response parser of transformers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from transformers.utils.chat_parsing import parse_response

Function = dict[str, Any]  # a call's name and arguments


@dataclass(frozen=True)
class CallSyntax:
    # A call begins with one of these.
    marks: tuple[str, ...]
    # The name of TRL's response template for the family, if it has one.
    from_trl: str = ""
    # What rltool adds to that template's "tool_calls" field, or else the whole field.
    region: dict[str, Any] = field(default_factory=dict)
    parallel: bool = True  # one reply may make several calls
    follows_text: bool = True  # if not, what a reply says before its call has to be part of its thinking

    @cached_property
    def response_template(self) -> dict[str, Any]:
        region = self.region
        if self.from_trl:
            from trl import chat_template_utils  # it takes seconds, which the commonest families need not spend

            region = getattr(chat_template_utils, self.from_trl)["fields"]["tool_calls"] | region
        rest = {"content": "text", "content_args": {"strip": False}, "repeats": True, "join": ""}
        return {"start_anchor": self.marks[0], "fields": {"content": rest, "tool_calls": region}}

    def read(self, answer: str, tools: list[Any]) -> tuple[str, list[Function]]:
        """Splits what follows the thinking into text and calls. It raises ValueError if a call is broken."""
        message = parse_response(answer, self.response_template, prefix="", tools=tools)
        text = message.get("content", "")
        if any(mark in text for mark in self.marks):
            raise ValueError("it does not have the form of a call")
        return text.strip(), [call["function"] for call in message.get("tool_calls", [])]
