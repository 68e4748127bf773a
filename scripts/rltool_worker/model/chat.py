"""Renders messages to token ids by the model's chat template."""

import re
from bisect import bisect_left
from typing import Any

from jinja2 import TemplateError

from ..protocol import Conversation, Refusal
from . import thinking
from .base import shared_length
from .dialects import Dialect, any_of
from .fallbacks import Message, fold_system_prompt, prompt_for_tools, with_call_ids

# Two marks that pass through a template. Unicode keeps them for a program's own use, so they are stripped from content.
TOKEN_BREAK = "\ufdd0"  # no token spans it: see escape_tokens
REPLY_MARK = "\ufdd1"  # stands in for a reply: see ids_after

# More than a prompt's part of a think block takes, even at a byte to a token.
PREFILL_TOKENS = 64
QUESTION: Message = {"role": "user", "content": "?"}


class Chat:
    """A model's tokenizer and chat template, spoken in one dialect. `round_trip.open_chat` finds which."""

    def __init__(self, tokenizer: Any, dialect: Dialect, declared_stop_ids: set[int]) -> None:
        self.tokenizer = tokenizer
        self.dialect = dialect
        added = tokenizer.added_tokens_decoder
        special = [token.content for token in added.values() if token.special]
        tags = [token.content for token in added.values() if not token.special and re.fullmatch("<.+>", token.content)]
        self.special = any_of(special)  # such as the end of a turn
        self.control = any_of(special + tags)  # those, and tags such as <tool_call>
        self.takes_system_prompt = self.renders_system_prompt()
        self.stop_ids = declared_stop_ids | {i for i, token in added.items() if token.content in dialect.stops}
        self.stop_ids |= self.end_of_turn()

    @property
    def tool_format(self) -> str:
        return self.dialect.name if self.dialect.calls else ""

    def renders_system_prompt(self) -> bool:
        """Some of Mistral's templates write it only before a last question, which is of no use over several turns."""
        messages = [{"role": "system", "content": REPLY_MARK}, QUESTION, {"role": "assistant", "content": "."}]
        try:
            return REPLY_MARK in self.apply_template(messages, [], ended=True)
        except Refusal:
            return False

    def after_last_reply(self) -> str:
        """Returns what the template writes at the end of a conversation."""
        text = self.apply_template([QUESTION, {"role": "assistant", "content": REPLY_MARK}], [], ended=True)
        return text.partition(REPLY_MARK)[2]

    def end_of_turn(self) -> set[int]:
        """Returns the token with which the template ends a reply, if any. A model's settings may leave it out."""
        found = self.special.search(self.dialect.translate(self.after_last_reply()))
        return {self.tokenizer.convert_tokens_to_ids(found[0])} if found else set()

    def closing(self) -> list[int]:
        """Returns the ids that the template writes after a last reply's end-of-turn token, such as a line break."""
        ids = self.encode(self.after_last_reply())
        end = self.first_stop(ids)
        return [] if end is None else ids[end + 1 :]

    def render(self, conversation: Conversation) -> list[int]:
        """Returns the ids of the prompt for the next reply."""
        return self.encode(self.text(conversation, conversation.messages))

    def render_after(self, conversation: Conversation, reply: int, cut_off: bool) -> list[int]:
        """Returns the ids that follow messages[reply], up to where the next reply begins."""
        ids, end_of_turn = self.ids_after(conversation, conversation.messages, reply)
        if end_of_turn is None:
            return ids
        if cut_off:
            return ids[end_of_turn:]
        return ids[end_of_turn + 1 :]  # the model sampled its own end-of-turn token

    def ids_after(
        self, conversation: Conversation, messages: list[Message], reply: int
    ) -> tuple[list[int], int | None]:
        """Returns the ids after a reply's last word, and the index among them of the stop token that ends it.

        The reply is swapped for a mark, so a template that rewrites history cannot disturb the sampled ids.
        """
        messages = [self.escape(message) for message in messages]
        for i, message in enumerate(messages[: reply + 1]):
            if message["role"] == "assistant":
                messages[i] = self.stand_in(message, REPLY_MARK if i == reply else ".")
        _, mark, rest = self.write(conversation, messages).rpartition(REPLY_MARK)
        if not mark:
            raise Refusal(f"message {reply} is not a reply that the chat template renders")
        ids = self.encode(rest)
        if "tool_calls" in messages[reply]:  # the rest of the call's syntax comes first
            return ids, self.first_stop(ids)
        return ids, self.first_stop(ids[:2])

    def stand_in(self, reply: Message, word: str) -> Message:
        """Returns a reply that says only the word. It keeps the calls, by which templates look up their results."""
        if not self.dialect.calls or not reply.get("tool_calls"):
            return {"role": "assistant", "content": word}
        calls = [call | {"function": call["function"] | {"arguments": {"word": word}}} for call in reply["tool_calls"]]
        return {"role": "assistant", "content": "", "tool_calls": calls}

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
        syntax = self.dialect.calls
        if syntax and not syntax.parallel and len(reply.get("tool_calls", [])) > 1:
            raise Refusal("the model's chat template takes one call in a reply; give each call a reply of its own")
        prefill = self.prefill_of(prompt)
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
            return [*ids, self.stop_after(conversation, reply)]
        return ids[: end + 1]

    def stop_after(self, conversation: Conversation, reply: Message) -> int:
        """Where a template gives a reply no ending, the model ends it with the first token of the next message."""
        following = results_of(reply) or [QUESTION]
        ids, end_of_turn = self.ids_after(conversation, [QUESTION, reply, *following], 1)
        return int(self.tokenizer.eos_token_id) if end_of_turn is None else ids[end_of_turn]

    def prefill_of(self, prompt: list[int]) -> thinking.Prefill:
        return thinking.Prefill.of(self.decode(prompt[-PREFILL_TOKENS:]), self.dialect.think)

    def render_prefill(self, conversation: Conversation, prompt: list[int]) -> list[int]:
        """Returns the ids of the conversation's prefill, which follow the prompt and leave the turn open."""
        start = conversation.prefill
        if not start:
            return []
        opened = thinking.STARTS_OPEN.match(start)
        if not opened or thinking.CLOSE in start:
            ids = self.render_reply(conversation, {"role": "assistant", "content": start}, prompt)[:-1]
            # White space at the end belongs to the next token, or to the template's end of turn.
            return ids[: self.count_prefix_tokens(ids, self.decode_reply(ids))]
        # The model is to go on thinking, so the block stays open.
        block = self.dialect.think.open + escape_tokens(start[opened.end() :], self.special)
        return self.encode(self.prefill_of(prompt).rest_of(block))

    def with_thinking(self, conversation: Conversation, reply: Message, block: str) -> str:
        """Writes the thinking in the template's own form, or as it was given if the template has none or drops it."""
        marks = self.dialect.think
        plain = self.reply_text(conversation, reply)
        own_form = self.reply_text(conversation, reply | thinking.as_fields(block))
        if own_form != plain or marks.starts_empty(plain):
            return own_form
        # The tags stay whole even where the tokenizer counts them as special.
        tags = {thinking.OPEN: marks.open, thinking.CLOSE: marks.close}
        pieces = [tags.get(piece) or escape_tokens(piece, self.special) for piece in thinking.TAG.split(block)]
        return "".join(pieces) + plain

    def reply_text(self, conversation: Conversation, reply: Message) -> str:
        """Returns all that follows the reply's header. It is the last message, since templates rewrite earlier ones."""
        prompt = self.text(conversation, [QUESTION])
        whole = self.text(conversation, [QUESTION, reply], ended=True)
        header = prompt.removesuffix(thinking.Prefill.of(prompt, self.dialect.think).text)
        return whole[shared_length(header, whole) :]

    def decode(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def decode_reply(self, ids: list[int]) -> str:
        """Returns a reply's text, with its thinking in <think> tags, and without its end-of-turn token."""
        return self.dialect.translate(self.decode(ids[:-1] if ids and ids[-1] in self.stop_ids else ids))

    def count_prefix_tokens(self, ids: list[int], prefix: str) -> int:
        """Returns the fewest leading ids that spell the prefix. White space at its end may belong to the next token."""
        prefix = prefix.rstrip()
        return bisect_left(range(len(ids)), True, key=lambda n: self.decode_reply(ids[:n]).startswith(prefix))

    def text(self, conversation: Conversation, messages: list[Message], ended: bool = False) -> str:
        """Renders messages with the conversation's tools. Unless `ended`, the header of a new reply follows them."""
        return self.write(conversation, [self.escape(message) for message in messages], ended)

    def write(self, conversation: Conversation, escaped: list[Message], ended: bool = False) -> str:
        tools = escape_tokens(conversation.tools, self.special)
        if self.dialect.calls:
            escaped = with_call_ids(escaped)
        else:
            escaped = prompt_for_tools(escaped, tools)
            tools = []
        if not self.takes_system_prompt:
            escaped = fold_system_prompt(escaped)
        options = conversation.chat_template_kwargs
        if options.get("enable_thinking"):
            options = self.dialect.think_options | options
        return self.apply_template(escaped, tools, ended, **options)

    def apply_template(self, messages: list[Message], tools: list[Message], ended: bool = False, **options: Any) -> str:
        options |= {"tools": tools or None, "tokenize": False, "add_generation_prompt": not ended}
        try:
            return str(self.tokenizer.apply_chat_template(messages, **options))
        except (TemplateError, TypeError) as error:  # the second, where a template joins text with what is none
            raise Refusal(f"the model's chat template refuses this conversation: {error}") from error

    def escape(self, message: Message) -> Message:
        """Keeps a message's text from being read as control tokens, with which it could forge a turn or a call."""
        content = message.get("content") or ""
        if message["role"] == "assistant" and self.dialect.think != thinking.TAGS and thinking.CLOSE in content:
            block, content = thinking.split(content)  # this template takes thinking only in a field
            message = message | thinking.as_fields(block)
        if content and message.get("tool_calls") and self.dialect.calls and not self.dialect.calls.follows_text:
            message = message | thinking.as_fields(f"{message.get('thinking', '')}\n\n{content}")
            content = ""
        # Tags such as <think> are the assistant's to write, and a system prompt's to mention.
        control = self.special if message["role"] in {"assistant", "system"} else self.control
        own_words = escape_tokens({"content": content, **thinking.thinking_of(message)}, control)
        return {**escape_tokens(message, self.control), **own_words, "role": message["role"]}

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for piece in text.split(TOKEN_BREAK):
            ids += self.tokenizer.encode(piece, add_special_tokens=False)
        return ids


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


def results_of(reply: Message) -> list[Message]:
    """Returns a made-up result for each of a reply's calls."""
    calls = reply.get("tool_calls", [])
    return [{"role": "tool", "content": f"Result {i}.", "tool_call_id": call.get("id")} for i, call in enumerate(calls)]
