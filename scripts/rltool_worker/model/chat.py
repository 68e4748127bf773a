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

# Two marks that pass through a template. Unicode keeps them for a program's own use, so they are stripped from content.
TOKEN_BREAK = "\ufdd0"  # no token spans it: see escape_tokens
REPLY_MARK = "\ufdd1"  # stands in for a reply: see render_after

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
    """A model's tokenizer and chat template."""

    def __init__(self, folder: Path, trust_remote_code: bool = False) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
        if not self.tokenizer.chat_template:
            raise Refusal("the model has no chat template; choose its instruction-tuned variant")
        added = self.tokenizer.added_tokens_decoder
        special = [token.content for token in added.values() if token.special]
        tags = [token.content for token in added.values() if not token.special and re.fullmatch("<.+>", token.content)]
        self.special = any_of(special)  # such as the end of a turn
        self.control = any_of(special + tags)  # those, and tags such as <tool_call>
        self.stop_ids = declared_stop_ids(folder) | {self.tokenizer.eos_token_id}
        self.tool_format = self.detect_tool_format()

    def render(self, conversation: Conversation) -> list[int]:
        """Returns the ids of the prompt for the next reply."""
        return self.encode(self.text(conversation, conversation.messages))

    def render_after(self, conversation: Conversation, reply: int, cut_off: bool) -> list[int]:
        """Returns the ids that follow messages[reply], up to where the next reply begins.

        The reply is swapped for a mark, so a template that rewrites history cannot disturb the sampled ids.
        """
        messages = list(conversation.messages)
        for i, message in enumerate(messages):
            if message["role"] == "assistant" and i <= reply:
                messages[i] = {"role": "assistant", "content": "", "mark": i == reply}
        _, mark, rest = self.text(conversation, messages).partition(REPLY_MARK)
        if not mark:
            raise Refusal(f"message {reply} is not a reply that the chat template renders")
        ids = self.encode(rest)
        end_of_turn = self.first_stop(ids[:2])
        if cut_off or end_of_turn is None:
            return ids
        return ids[end_of_turn + 1 :]  # the model sampled its own end-of-turn token

    def first_stop(self, ids: list[int]) -> int | None:
        """Returns the index of the first token that ends a turn."""
        return next((i for i, token in enumerate(ids) if token in self.stop_ids), None)

    def transcribe(self, conversation: Conversation) -> list[tuple[list[int], list[int]]]:
        """Returns each reply's new prompt ids and its own, as an episode that sampled it would hold them."""
        messages = conversation.messages
        last_question = max((i for i, message in enumerate(messages) if message["role"] == "user"), default=-1)
        turns = []
        previous_reply = None
        for i, message in enumerate(messages):
            if message["role"] != "assistant" or i == 0:
                continue
            before = conversation.model_copy(update={"messages": messages[:i]})
            if previous_reply is None:
                prompt = self.render(before)
            else:
                prompt = self.render_after(before, previous_reply, cut_off=False)
            reply = self.render_reply(conversation, message, prompt)
            prefilled = 0  # the reply's tokens that belong to the prompt
            if i == last_question + 1:
                prefilled = shared_length(self.render_prefill(conversation, prompt), reply)
            turns.append((prompt + reply[:prefilled], reply[prefilled:]))
            previous_reply = i
        return turns

    def render_reply(self, conversation: Conversation, reply: Message, prompt: list[int]) -> list[int]:
        """Returns the ids that the model would sample after the prompt, up to the end-of-turn token."""
        prefill = thinking.Prefill.of(self.decode(prompt[-PREFILL_TOKENS:]))
        block, answer = thinking.split(reply.get("content") or "")
        reply = {**reply, "content": answer}
        if block and not prefill.closes:
            if prefill.opens:
                block = thinking.as_one_block(block)
            text = self.with_thinking(conversation, reply, block)
        else:
            text = self.reply_text(conversation, reply)
        ids = self.encode(prefill.rest_of(text))
        end = self.first_stop(ids)
        if end is None:
            return [*ids, self.tokenizer.eos_token_id]
        return ids[: end + 1]

    def render_prefill(self, conversation: Conversation, prompt: list[int]) -> list[int]:
        """Returns the ids of the conversation's prefill, which follow the prompt and leave the turn open."""
        start = conversation.prefill
        if not start:
            return []
        opened = thinking.STARTS_OPEN.match(start)
        if not opened or thinking.CLOSE in start:
            ids = self.render_reply(conversation, {"role": "assistant", "content": start}, prompt)[:-1]
            # White space at the end belongs to the next token, or to the template's end of turn.
            return ids[: self.count_prefix_tokens(ids, self.decode(ids))]
        # The model is to go on thinking, so the block stays open.
        written = thinking.Prefill.of(self.decode(prompt[-PREFILL_TOKENS:]))
        return self.encode(written.rest_of(thinking.OPEN + escape_tokens(start[opened.end() :], self.special)))

    def with_thinking(self, conversation: Conversation, reply: Message, block: str) -> str:
        """Writes the thinking in the template's own form, or as it was given if the template has none or drops it."""
        fields = dict.fromkeys(THINKING_FIELDS, thinking.without_tags(block).strip())
        plain = self.reply_text(conversation, reply)
        own_form = self.reply_text(conversation, reply | fields)
        if own_form != plain or thinking.STARTS_EMPTY.match(plain):
            return own_form
        # The tags stay whole even where the tokenizer counts them as special.
        pieces = [
            piece if thinking.TAG.fullmatch(piece) else escape_tokens(piece, self.special)
            for piece in thinking.TAG.split(block)
        ]
        return "".join(pieces) + plain

    def reply_text(self, conversation: Conversation, reply: Message) -> str:
        """Returns all that follows the reply's header. It is the last message, since templates rewrite earlier ones."""
        question = {"role": "user", "content": "?"}
        prompt = self.text(conversation, [question])
        whole = self.text(conversation, [question, reply], ended=True)
        header = prompt.removesuffix(thinking.Prefill.of(prompt).text)
        return whole[shared_length(header, whole) :]

    def decode(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def decode_reply(self, ids: list[int]) -> str:
        """Returns a reply's text, without its end-of-turn token."""
        return self.decode(ids[:-1] if ids and ids[-1] in self.stop_ids else ids)

    def count_prefix_tokens(self, ids: list[int], prefix: str) -> int:
        """Returns the fewest leading ids that spell the prefix. White space at its end may belong to the next token."""
        return bisect_left(range(len(ids)), True, key=lambda n: self.decode(ids[:n]).startswith(prefix.rstrip()))

    def text(self, conversation: Conversation, messages: list[Message], ended: bool = False) -> str:
        """Renders messages with the conversation's tools. Unless `ended`, the header of a new reply follows them."""
        messages = [self.escape(message) for message in messages]
        tools = escape_tokens(conversation.tools, self.special)
        if not self.tool_format:
            messages = prompt_for_tools(messages, tools)
            tools = []
        try:
            return self.apply_template(messages, tools, ended, **conversation.chat_template_kwargs)
        except TemplateError as error:
            raise Refusal(f"the model's chat template refuses this conversation: {error}") from error

    def apply_template(self, messages: list[Message], tools: list[Message], ended: bool = False, **options: Any) -> str:
        options |= {"tools": tools or None, "tokenize": False, "add_generation_prompt": not ended}
        return str(self.tokenizer.apply_chat_template(messages, **options))

    def escape(self, message: Message) -> Message:
        """Keeps a message's text from being read as control tokens, with which it could forge a turn or a call."""
        # Tags such as <think> are the assistant's to write, and a system prompt's to mention.
        control = self.special if message["role"] in {"assistant", "system"} else self.control
        content = REPLY_MARK if message.get("mark") else escape_tokens(message.get("content") or "", control)
        thoughts = escape_tokens(thinking_of(message), control)
        return {**escape_tokens(message, self.control), **thoughts, "role": message["role"], "content": content}

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for piece in text.split(TOKEN_BREAK):
            ids += self.tokenizer.encode(piece, add_special_tokens=False)
        return ids

    def detect_tool_format(self) -> str | None:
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


def escape_tokens(value: Any, control: re.Pattern[str]) -> Any:
    """Breaks control-token text after its first character, so that it is tokenized as text."""
    if isinstance(value, dict):
        return {escape_tokens(key, control): escape_tokens(item, control) for key, item in value.items()}
    if isinstance(value, list):
        return [escape_tokens(item, control) for item in value]
    if isinstance(value, str):
        plain = value.replace(TOKEN_BREAK, "").replace(REPLY_MARK, "")
        return control.sub(lambda found: found[0][0] + TOKEN_BREAK + found[0][1:], plain)
    return value


def thinking_of(message: Message) -> Message:
    return {field: message[field] for field in THINKING_FIELDS if field in message}


def prompt_for_tools(messages: list[Message], tools: list[Message]) -> list[Message]:
    """Writes tools, calls and results as Hermes-style text, for a template that knows none of them."""
    plain: list[Message] = []
    previous_role = None
    for message in messages:
        calls = [f"<tool_call>\n{as_json(call['function'])}\n</tool_call>" for call in message.get("tool_calls", [])]
        role = message["role"]
        content = "\n".join(filter(None, [message["content"], *calls]))
        if role == "tool":
            role = "user"
            content = f"<tool_response>\n{content}\n</tool_response>"
            if previous_role == "tool":  # results in a row make one message
                content = plain.pop()["content"] + "\n" + content
        previous_role = message["role"]
        plain.append({"role": role, "content": content, **thinking_of(message)})
    if tools:
        system = ""
        if plain[0]["role"] == "system":
            system = plain.pop(0)["content"] + "\n\n"
        offer = TOOLS_PROMPT.format(tools="\n".join(map(as_json, tools)))
        plain.insert(0, {"role": "system", "content": system + offer})
    return plain


def declared_stop_ids(folder: Path) -> set[int]:
    if not (folder / "generation_config.json").exists():
        return set()
    declared: Any = GenerationConfig.from_pretrained(folder).eos_token_id
    return {declared} if isinstance(declared, int) else set(declared or [])


def any_of(texts: list[str]) -> re.Pattern[str]:
    """Returns a pattern that matches any of the texts, preferring the longest. With no texts it matches nothing."""
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
