"""Sends a reply as server-sent events, a token at a time."""

import json
from asyncio import Queue, get_running_loop
from collections.abc import AsyncIterator

from tokenizers.decoders import DecodeStream

from ..sample.decoders import Sequence
from ..sample.sampler import Sampler
from .worker import Worker

EVENT_STREAM = "text/event-stream"


async def events(worker: Worker, sampler: Sampler, sequence: Sequence) -> AsyncIterator[str]:
    """A client that hangs up ends the sequence."""
    loop = get_running_loop()
    chat = worker.chat
    drawn: Queue[int | None] = Queue()  # the sampler's thread puts each token here, and None at the end
    sequence.listener = lambda: loop.call_soon_threadsafe(drawn.put_nowait, sequence.tokens[-1])
    sequence.done.add_done_callback(lambda _: loop.call_soon_threadsafe(drawn.put_nowait, None))
    worker.submit(lambda: sampler.waiting.append(sequence))
    decoder = DecodeStream(skip_special_tokens=False)  # it holds back a part of a character
    text = ""
    sent = 0  # the characters of its translation
    try:
        while (token := await drawn.get()) is not None:
            if token not in chat.stop_ids:
                text += decoder.step(chat.tokenizer.backend_tokenizer, token) or ""
            piece = chat.dialect.translate_so_far(text)[sent:]
            sent += len(piece)
            yield event(text=piece, token_ids=[token], finish_reason=None)
        if sequence.done.exception():
            reason = "error"
        elif sequence.tokens[-1] in chat.stop_ids:
            reason = "stop"
        else:
            reason = "length"
        yield event(text=chat.dialect.translate(text)[sent:], token_ids=[], finish_reason=reason)
        yield "data: [DONE]\n\n"
    finally:
        sequence.abandoned = True


def event(**choice: object) -> str:
    return f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n"
