"""Fits a demonstration's thinking to the think block that a prompt has opened, closed or left to the model."""

import re
from dataclasses import dataclass

OPEN = "<think>"
CLOSE = "</think>"
EMPTY_BLOCK = f"{OPEN}\n\n{CLOSE}\n\n"

TAG = re.compile(f"({OPEN}|{CLOSE})")
# Some templates write an empty block as its closing tag alone.
STARTS_EMPTY = re.compile(rf"\s*(?:{OPEN}\s*)?{CLOSE}")
STARTS_OPEN = re.compile(rf"\s*{OPEN}")
# Gemma 4 turns thinking off with an empty channel.
PREFILL = re.compile(rf"(?:(?P<open>{OPEN})|(?:{OPEN}\s*)?{CLOSE}|<\|channel>thought\s*<channel\|>)(?P<space>\s*)\Z")


@dataclass(frozen=True)
class Prefill:
    """What a prompt has already written of the reply's think block."""

    text: str = ""
    opens: bool = False  # it leaves the block open, so the reply begins with thinking
    # The white space at its end.
    space: str = ""

    @classmethod
    def of(cls, prompt: str) -> "Prefill":
        found = PREFILL.search(prompt)
        return cls(found[0], bool(found["open"]), found["space"]) if found else cls()

    @property
    def closes(self) -> bool:
        return bool(self.text) and not self.opens

    def rest_of(self, reply: str) -> str:
        """Returns what is left for the model to write of a whole reply, whose block is closed if it has one."""
        if not self.text:
            return reply
        if self.opens and not STARTS_OPEN.match(reply) and not STARTS_EMPTY.match(reply):
            reply = EMPTY_BLOCK + reply
        written = (STARTS_OPEN if self.opens else STARTS_EMPTY).match(reply)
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
