"""How each family of models writes its thinking and its tool calls, and ends a turn."""

import re
from dataclasses import dataclass, field
from typing import Any

from . import thinking
from .calls import CallSyntax
from .preludes import HERMES_CALLS, PYTHON_CALLS, calls_as_text


@dataclass(frozen=True)
class Dialect:
    """Training, `serve` and `export` all go by this. Outside the worker, thinking is always in <think> tags."""

    name: str = ""
    # Text by which the family's chat templates are known.
    sign: str = ""
    # None if tools are offered by a prompt, because the template has no calls that can be read back.
    calls: CallSyntax | None = None
    think: thinking.Marks = thinking.TAGS
    # Marks around an answer, which say nothing.
    frames: tuple[str, ...] = ()
    # Tokens that end a turn, which a model's own settings may leave out.
    stops: tuple[str, ...] = ()
    # The template's options that turn thinking on, beside enable_thinking.
    think_options: dict[str, Any] = field(default_factory=dict)
    # Jinja that goes before the template, here and in an export.
    prelude: str = ""

    @property
    def rewrites(self) -> dict[str, str]:
        own = {self.think.open: thinking.OPEN, self.think.close: thinking.CLOSE} | dict.fromkeys(self.frames, "")
        return {mark: usual for mark, usual in own.items() if mark != usual}

    def translate(self, text: str) -> str:
        """Returns sampled text with <think> tags in place of the family's marks."""
        rewrites = self.rewrites
        return any_of(list(rewrites)).sub(lambda found: rewrites[found[0]], text)

    def translate_so_far(self, text: str) -> str:
        """Translates a reply that is still growing, without an ending that may turn out to be a mark."""
        rewrites = self.rewrites
        longest = max(map(len, rewrites), default=0)
        for start in range(max(0, len(text) - longest), len(text)):
            if any(mark.startswith(text[start:]) and mark != text[start:] for mark in rewrites):
                return self.translate(text[:start])
        return self.translate(text)


def any_of(texts: list[str]) -> re.Pattern[str]:
    """Returns a pattern that matches any of the texts, preferring the longest. With no texts it matches nothing."""
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")


HERMES = CallSyntax(
    ("<tool_call>",),
    region={
        "open": "<tool_call>",
        "close": "</tool_call>",
        "content": "json",
        "repeats": True,
        "transform": {"type": "function", "function": "{content}"},
    },
)
PYTHON_LIST = CallSyntax(
    ("<|tool_call_start|>",),
    region={
        "open": "<|tool_call_start|>",
        "close": "<|tool_call_end|>",
        "content": "python-call-list",
        "transform_each": True,
        "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{arguments}"}},
    },
)
# TRL's pattern strips a value, and so would take the indentation from a line of code.
XML_VALUES = {"tag_pattern": r"<parameter=(?P<key>[^>\n]+)>\n?(?P<value>.*?)\n?</parameter>"}

# The first whose sign a template has, and whose calls it writes, is that template's dialect.
DIALECTS = [
    Dialect(
        "xml",
        "<parameter=",
        CallSyntax(("<tool_call>",), from_trl="qwen3_5_template", region={"content_args": XML_VALUES}),
    ),
    Dialect(
        "glm",
        "<arg_key>",
        CallSyntax(("<tool_call>",), from_trl="glm4moe_template"),
        stops=("<|user|>", "<|observation|>"),
    ),
    Dialect(
        "gemma4",
        "<|tool_call>",
        CallSyntax(
            ("<|tool_call>",),
            from_trl="gemma4_template",
            region={"open_pattern": r"<\|tool_call>call:(?P<name>[\w.-]+)"},  # TRL's takes no hyphen in a name
        ),
        think=thinking.Marks("<|channel>thought", "<channel|>"),
        stops=("<|tool_response>",),
    ),
    Dialect(
        "harmony",
        "<|channel|>",
        CallSyntax(
            (" to=functions.", "<|channel|>commentary to=", "<|channel|>analysis to="),
            from_trl="gptoss_template",
            # The template names the function before the channel, and the model often after it.
            region={"open_pattern": r"(?:<\|channel\|>\w+)? to=functions\.(?P<name>[\w.-]+).*?<\|message\|>"},
            parallel=False,
            follows_text=False,
        ),
        think=thinking.Marks("<|channel|>analysis<|message|>", "<|end|><|start|>assistant"),
        frames=("<|channel|>final<|message|>", "<|channel|>commentary<|message|>"),
        stops=("<|call|>",),
    ),
    Dialect("lfm2", "<|tool_call_start|>", PYTHON_LIST),
    Dialect(
        "mistral",
        "[TOOL_CALLS]",
        CallSyntax(
            ("[TOOL_CALLS]",),
            region={
                "open_pattern": r"\[TOOL_CALLS\](?P<name>[\w.-]+)\[ARGS\]",
                "close_pattern": r"(?=\[TOOL_CALLS\])",
                "content": "json",
                "repeats": True,
                "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
            },
        ),
        think=thinking.Marks("[THINK]", "[/THINK]"),
        think_options={"reasoning_effort": "high"},
    ),
    Dialect(
        "inkling",
        "<|content_thinking|>",
        think=thinking.Marks("<|content_thinking|>", "<|end_message|><|message_model|>"),
        frames=("<|content_text|>", "<|end_message|>"),
    ),
    Dialect(
        "muse",
        "to=self",
        think=thinking.Marks(" to=self<|message|>", "<|eom|><|start|>assistant"),
        frames=(" to=user<|message|>",),
    ),
    Dialect("cohere2", "<|START_RESPONSE|>", frames=("<|END_RESPONSE|>",)),
    # Chat servers pass these two on as text, so Go reads them itself. Here they only have to be recognised.
    Dialect("hermes", "<tool_call>", HERMES),
    Dialect(
        "llama3",
        '"parameters": ',
        CallSyntax(
            ('{"name"',),
            region={
                "open_pattern": r'\{"name": "(?P<name>[^"]+)", "parameters": ',
                "close_pattern": r"\}\Z",
                "content": "json",
                "repeats": True,
                "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
            },
            parallel=False,
        ),
    ),
    # The templates of SmolLM3 and the first LFM2 offer tools, and take a call only as text in a reply.
    Dialect("hermes", "<tool_call>", HERMES, prelude=calls_as_text(HERMES_CALLS)),
    Dialect("lfm2", "List of tools: ", PYTHON_LIST, prelude=calls_as_text(PYTHON_CALLS)),
]
