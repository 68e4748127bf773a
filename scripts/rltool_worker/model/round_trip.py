"""Finds a model's dialect, by writing a conversation through its chat template and reading the replies back."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from ..protocol import Conversation, Refusal
from . import thinking
from .chat import Chat, results_of
from .dialects import DIALECTS, Dialect
from .fallbacks import Message, prompt_for_tools

PARAMETERS = {
    "type": "object",
    "properties": {
        "place": {"type": "string", "description": "Where."},
        "tries": {"type": "integer", "description": "How often."},
    },
}
SCHEMA = {"name": "sound", "description": "Sounds the depth.", "parameters": PARAMETERS}
TOOLS = [{"type": "function", "function": SCHEMA}]
CALLS = [
    {"id": f"call_{i}", "type": "function", "function": {"name": "sound", "arguments": {"place": place, "tries": i}}}
    for i, place in enumerate(["the bay", "75"])
]
THOUGHT = "Let me see."
BLOCK = f"{thinking.OPEN}\n{THOUGHT}\n{thinking.CLOSE}\n\n"


def open_chat(folder: Path, trust_remote_code: bool = False) -> Chat:
    """Prefers the template's own tool calls to a prompt for them. A template that passes neither way is refused."""
    tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
    if not tokenizer.chat_template:
        raise Refusal("the model has no chat template; choose its instruction-tuned variant")
    stop_ids = declared_stop_ids(folder) | {tokenizer.eos_token_id}
    template = tokenizer.get_chat_template(tools=TOOLS)
    signed = [dialect for dialect in DIALECTS if dialect.sign in template]
    prompted = replace(signed[0], calls=None, prelude="") if signed else Dialect()
    own_templates = tokenizer.chat_template
    fault = None
    for dialect in [*signed, prompted]:
        tokenizer.chat_template = dialect.prelude + template if dialect.prelude else own_templates
        try:
            chat = Chat(tokenizer, dialect, stop_ids)
            check(chat)
            return chat
        except Refusal as refusal:
            fault = refusal
    raise Refusal(
        f"this model cannot be used, since a trial conversation does not come through its chat template: {fault}\n"
        "Choose another model, or a copy of it with a mended chat_template.jinja"
    )


def declared_stop_ids(folder: Path) -> set[int]:
    ids: set[int] = set()
    for path in (folder / "config.json", folder / "generation_config.json"):
        settings = json.loads(path.read_bytes()) if path.exists() else {}
        for part in (settings, settings.get("text_config") or {}):
            declared = part.get("eos_token_id")
            ids |= {declared} if isinstance(declared, int) else set(declared or [])
    return ids


def trial_conversation(dialect: Dialect, think: bool) -> Conversation:
    """Three turns with thinking: calls, an answer from their results, and an answer to one more question."""
    parallel = not dialect.calls or dialect.calls.parallel
    calling: Message = {"role": "assistant", "content": BLOCK, "tool_calls": CALLS if parallel else CALLS[:1]}
    messages: list[Message] = [
        {"role": "system", "content": "Be exact."},
        {"role": "user", "content": "How deep?"},
        calling,
        *results_of(calling),
        {"role": "assistant", "content": BLOCK + "Nine fathoms."},
        {"role": "user", "content": "Are you sure?"},
        {"role": "assistant", "content": BLOCK + "Quite."},
    ]
    return Conversation(messages=messages, tools=TOOLS, chat_template_kwargs={"enable_thinking": think})


def check(chat: Chat) -> None:
    for think in (False, True):
        conversation = trial_conversation(chat.dialect, think)
        turns = iter(chat.transcribe(conversation))
        new = [str(SCHEMA["description"])]  # what the next prompt must add
        for message in conversation.messages:
            if message["role"] != "assistant":
                new.append(message["content"])
                continue
            prompt, reply = next(turns)
            missing = [text for text in new if text not in chat.decode(prompt)]
            if missing:
                raise Refusal(f"the prompt leaves out {missing[0]!r}")
            check_reply(chat, message, chat.decode_reply(reply))
            new = []


def check_reply(chat: Chat, message: Message, text: str) -> None:
    """Whether the thinking is kept depends on the prompt, but it must never be read as part of the answer."""
    written = message | {"content": thinking.split(message["content"])[1]}
    answer = text.rpartition(thinking.CLOSE)[2].strip()
    if not chat.dialect.calls:
        is_same = answer == prompt_for_tools([written], [])[0]["content"]
    else:
        calls = [call["function"] for call in message.get("tool_calls", [])]
        try:
            is_same = chat.dialect.calls.read(text.rpartition(thinking.CLOSE)[2], TOOLS) == (written["content"], calls)
        except ValueError:
            is_same = False
    if not is_same:
        raise Refusal(f"a reply is read back as {answer!r}")
