"""Fits a demonstration's thinking to the think block that a prompt has opened, closed or left to the model."""

import re
from dataclasses import dataclass
from typing import Any

OPEN = "<think>"
CLOSE = "</think>"
EMPTY_BLOCK = f"{OPEN}\n\n{CLOSE}\n\n"

# The fields of a message in which templates look for a reply's thinking.
FIELDS = ("reasoning_content", "thinking")

TAG = re.compile(f"({OPEN}|{CLOSE})")
STARTS_OPEN = re.compile(rf"\s*{OPEN}")


@dataclass(frozen=True)
class Marks:
    """What a family of models writes around its thinking."""

    open: str
    close: str

    @property
    def empty_pattern(self) -> str:
        opening = rf"{re.escape(self.open)}\s*"
        if self == TAGS:  # some templates write an empty block as its closing tag alone
            opening = f"(?:{opening})?"
        return opening + re.escape(self.close)

    def starts_open(self, reply: str) -> re.Match[str] | None:
        return re.match(rf"\s*{re.escape(self.open)}", reply)

    def starts_empty(self, reply: str) -> re.Match[str] | None:
        return re.match(rf"\s*{self.empty_pattern}", reply)


TAGS = Marks(OPEN, CLOSE)


@dataclass(frozen=True)
class Prefill:
    """What a prompt has already written of the reply's think block."""

    marks: Marks
    text: str = ""
    opens: bool = False  # it leaves the block open, so the reply begins with thinking
    # The white space at its end.
    space: str = ""

    @classmethod
    def of(cls, prompt: str, marks: Marks) -> "Prefill":
        found = re.search(rf"(?:(?P<open>{re.escape(marks.open)})|{marks.empty_pattern})(?P<space>\s*)\Z", prompt)
        return cls(marks, found[0], bool(found["open"]), found["space"]) if found else cls(marks)

    @property
    def closes(self) -> bool:
        return bool(self.text) and not self.opens

    def rest_of(self, reply: str) -> str:
        """Returns what is left for the model to write of a whole reply, whose block is closed if it has one."""
        marks = self.marks
        if not self.text:
            return reply
        if self.opens and not marks.starts_open(reply) and not marks.starts_empty(reply):
            reply = (EMPTY_BLOCK if marks == TAGS else marks.open + marks.close) + reply
        written = marks.starts_open(reply) if self.opens else marks.starts_empty(reply)
        return reply[written.end() :].removeprefix(self.space) if written else reply


def split(content: str) -> tuple[str, str]:
    """Returns a reply's think block, with the white space after it, and its answer.

    As for the grader, all up to the last closing tag is thinking. A reply that was sampled inside an open block
    has no opening tag, and gains one. A block that never closes is all that the reply says, so it is the answer.
    """
    thinking, closed, rest = content.rpartition(CLOSE)
    if not closed:
        opened = STARTS_OPEN.match(content)
        if opened:
            return "", content[opened.end() :].lstrip()
        return "", content
    answer = rest.lstrip()
    block = content.removesuffix(answer).lstrip()
    if OPEN not in thinking:
        block = f"{OPEN}\n{block}"
    return block, answer


def as_one_block(block: str) -> str:
    """Leaves only the outer tags, where text comes before the first block or between several."""
    thinking, _, space = block.rpartition(CLOSE)
    return OPEN + without_tags(thinking) + CLOSE + space


def without_tags(block: str) -> str:
    return TAG.sub("", block)


def as_fields(block: str) -> dict[str, str]:
    return dict.fromkeys(FIELDS, without_tags(block).strip())


def thinking_of(message: dict[str, Any]) -> dict[str, Any]:
    return {field: message[field] for field in FIELDS if field in message}
