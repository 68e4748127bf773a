"""Renders messages to token ids by the model's chat template."""

import json
import re
from bisect import bisect_left
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer, GenerationConfig

from ..protocol import Conversation, Refusal
from . import thinking
from .base import shared_length

Message = dict[str, Any]

# Noncharacters: Unicode keeps them for a program's own use, so they are stripped from content.
LITERAL, REPLY = "\ufdd0", "\ufdd1"

# The fields in which templates look for a reply's thinking.
THINKING_FIELDS = ("reasoning_content", "thinking")
# More than a prompt's part of a think block takes, even at a byte to a token.
PREFILL_TOKENS = 64

as_json = partial(json.dumps, ensure_ascii=False)

TOOLS_PROMPT = """You can call these tools:
<tools>
{tools}
</tools>
To call one, write its name and arguments as JSON:
<tool_call>
{{"name": "NAME", "arguments": {{...}}}}
</tool_call>"""


class Chat:
    def __init__(self, folder: Path, trust_remote_code: bool = False) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
        if not self.tokenizer.chat_template:
            raise Refusal("the model has no chat template; choose its instruction-tuned variant")
        added = self.tokenizer.added_tokens_decoder
        self.special = any_of([token.content for token in added.values() if token.special])
        self.control = any_of([t.content for t in added.values() if t.special or re.fullmatch("<.+>", t.content)])
        self.stop_ids = declared_stop_ids(folder) | {self.tokenizer.eos_token_id}
        self.native_format = self.probe_tool_format()

    def render(self, conversation: Conversation) -> list[int]:
        return self.encode(self.text(conversation, conversation.messages))

    def render_after(self, conversation: Conversation, reply: int, cut_off: bool) -> list[int]:
        """Returns the ids that follow messages[reply], up to where the next reply begins.

        The reply is swapped for a mark, so a template that rewrites history cannot disturb the sampled ids.
        """
        messages = [
            {"role": "assistant", "content": "", "mark": i == reply} if m["role"] == "assistant" and i <= reply else m
            for i, m in enumerate(conversation.messages)
        ]
        _, mark, rest = self.text(conversation, messages).partition(REPLY)
        if not mark:
            raise Refusal(f"message {reply} is not a reply that the chat template renders")
        ids = self.encode(rest)
        end_of_turn = next((i for i, token in enumerate(ids[:2]) if token in self.stop_ids), None)
        return ids if cut_off or end_of_turn is None else ids[end_of_turn + 1 :]

    def transcribe(self, conversation: Conversation) -> list[tuple[list[int], list[int]]]:
        """Returns each reply's new prompt ids and its own, as an episode that sampled it would hold them."""
        turns, last = [], None
        question = max((i for i, m in enumerate(conversation.messages) if m["role"] == "user"), default=-1)
        for i, message in enumerate(conversation.messages):
            if message["role"] == "assistant" and i > 0:
                before = conversation.model_copy(update={"messages": conversation.messages[:i]})
                prompt = self.render(before) if last is None else self.render_after(before, last, cut_off=False)
                reply = self.render_reply(conversation, message, prompt)
                given = shared_length(self.render_start(conversation, prompt), reply) if i == question + 1 else 0
                turns.append((prompt + reply[:given], reply[given:]))
                last = i
        return turns

    def render_reply(self, conversation: Conversation, reply: Message, prompt: list[int]) -> list[int]:
        """Returns the ids that the model would sample after the prompt, up to the end-of-turn token."""
        prefill = thinking.Prefill.of(self.decode(prompt[-PREFILL_TOKENS:]))
        block, answer = thinking.split(reply.get("content") or "")
        reply = {**reply, "content": answer}
        if block and not prefill.closes:
            text = self.with_thinking(conversation, reply, thinking.as_one_block(block) if prefill.opens else block)
        else:
            text = self.reply_text(conversation, reply)
        ids = self.encode(prefill.rest_of(text))
        end = next((i for i, token in enumerate(ids) if token in self.stop_ids), None)
        return [*ids, self.tokenizer.eos_token_id] if end is None else ids[: end + 1]

    def render_start(self, conversation: Conversation, prompt: list[int]) -> list[int]:
        """Returns the ids of the conversation's prefill, which follow the prompt and leave the turn open."""
        start = conversation.prefill
        if not start:
            return []
        opened = thinking.STARTS_OPEN.match(start)
        if not opened or thinking.CLOSE in start:
            ids = self.render_reply(conversation, {"role": "assistant", "content": start}, prompt)[:-1]
            # White space at the end belongs to the next token, or to the template's end of turn.
            return ids[: self.count_spelling(ids, self.decode(ids))]
        # The model is to go on thinking, so the block stays open.
        written = thinking.Prefill.of(self.decode(prompt[-PREFILL_TOKENS:]))
        return self.encode(written.rest_of(thinking.OPEN + as_text(start[opened.end() :], self.special)))

    def with_thinking(self, conversation: Conversation, reply: Message, block: str) -> str:
        """Writes the thinking in the template's own form, or as it was given if the template has none or drops it."""
        fields = dict.fromkeys(THINKING_FIELDS, thinking.without_tags(block).strip())
        plain, own_form = self.reply_text(conversation, reply), self.reply_text(conversation, reply | fields)
        if own_form != plain or thinking.STARTS_EMPTY.match(plain):
            return own_form
        # The tags stay whole even where the tokenizer counts them as special.
        pieces = [p if thinking.TAG.fullmatch(p) else as_text(p, self.special) for p in thinking.TAG.split(block)]
        return "".join(pieces) + plain

    def reply_text(self, conversation: Conversation, reply: Message) -> str:
        """Returns all that follows the reply's header. It is the last message, since templates rewrite earlier ones."""
        question = {"role": "user", "content": "?"}
        prompt, whole = self.text(conversation, [question]), self.text(conversation, [question, reply], ended=True)
        header = prompt.removesuffix(thinking.Prefill.of(prompt).text)
        return whole[shared_length(header, whole) :]

    def decode(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def decode_reply(self, ids: list[int]) -> str:
        return self.decode(ids[:-1] if ids and ids[-1] in self.stop_ids else ids)

    def count_spelling(self, ids: list[int], prefix: str) -> int:
        """Returns the fewest leading ids that spell the prefix. White space at its end may belong to the next token."""
        return bisect_left(range(len(ids)), True, key=lambda n: self.decode(ids[:n]).startswith(prefix.rstrip()))

    def text(self, conversation: Conversation, messages: list[Message], ended: bool = False) -> str:
        messages, tools = [self.escape(message) for message in messages], as_text(conversation.tools, self.special)
        if not self.native_format:
            messages, tools = prompt_for_tools(messages, tools), []
        try:
            return self.apply_template(messages, tools, ended, **conversation.chat_template_kwargs)
        except TemplateError as error:
            raise Refusal(f"the model's chat template refuses this conversation: {error}") from error

    def apply_template(self, messages: list[Message], tools: list[Message], ended: bool = False, **options: Any) -> str:
        options |= {"tools": tools or None, "tokenize": False, "add_generation_prompt": not ended}
        return str(self.tokenizer.apply_chat_template(messages, **options))

    def escape(self, message: Message) -> Message:
        # Tags such as <think> are the assistant's to write, and a system prompt's to mention.
        control = self.special if message["role"] in {"assistant", "system"} else self.control
        content = REPLY if message.get("mark") else as_text(message.get("content") or "", control)
        thoughts = as_text(thinking_of(message), control)
        return {**as_text(message, self.control), **thoughts, "role": message["role"], "content": content}

    def encode(self, text: str) -> list[int]:
        return [i for piece in text.split(LITERAL) for i in self.tokenizer.encode(piece, add_special_tokens=False)]

    def probe_tool_format(self) -> str | None:
        """Names the format in which the template writes tool calls, if Go has a parser for it."""
        schema = {
            "name": "probe",
            "description": "Sounds the depth.",
            "parameters": {"type": "object", "properties": {}},
        }
        call = {"type": "function", "function": {"name": "probe", "arguments": {"depth": 1}}}
        messages: list[Message] = [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "content": "2"},
        ]
        try:
            text = self.apply_template(messages, [{"type": "function", "function": schema}])
        except (TemplateError, TypeError):  # DeepSeek's templates take a call's arguments only as text
            return None
        if "Sounds the depth." not in text:
            return None
        if re.search(r'<tool_call>\s*\{"name": "probe"', text):
            return "hermes"
        return "llama3" if '{"name": "probe", "parameters"' in text else None


def as_text(value: Any, control: re.Pattern[str]) -> Any:
    """Breaks control-token text after its first character, so that it is tokenized as text."""
    if isinstance(value, dict):
        return {as_text(key, control): as_text(item, control) for key, item in value.items()}
    if isinstance(value, list):
        return [as_text(item, control) for item in value]
    if isinstance(value, str):
        plain = value.replace(LITERAL, "").replace(REPLY, "")
        return control.sub(lambda found: found[0][0] + LITERAL + found[0][1:], plain)
    return value


def thinking_of(message: Message) -> Message:
    return {field: message[field] for field in THINKING_FIELDS if field in message}


def prompt_for_tools(messages: list[Message], tools: list[Message]) -> list[Message]:
    """Writes tools, calls and results as Hermes-style text, for a template that knows none of them."""
    plain: list[Message] = []
    for before, message in zip([None, *messages], messages, strict=False):
        calls = [f"<tool_call>\n{as_json(c['function'])}\n</tool_call>" for c in message.get("tool_calls", [])]
        role, content = message["role"], "\n".join(filter(None, [message["content"], *calls]))
        if role == "tool":
            role, content = "user", f"<tool_response>\n{content}\n</tool_response>"
            if before and before["role"] == "tool":
                content = plain.pop()["content"] + "\n" + content
        plain.append({"role": role, "content": content, **thinking_of(message)})
    if tools:
        system = plain.pop(0)["content"] + "\n\n" if plain[0]["role"] == "system" else ""
        offer = TOOLS_PROMPT.format(tools="\n".join(map(as_json, tools)))
        plain.insert(0, {"role": "system", "content": system + offer})
    return plain


def declared_stop_ids(folder: Path) -> set[int]:
    if not (folder / "generation_config.json").exists():
        return set()
    declared: Any = GenerationConfig.from_pretrained(folder).eos_token_id
    return {declared} if isinstance(declared, int) else set(declared or [])


def any_of(texts: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)")
