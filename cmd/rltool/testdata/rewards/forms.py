"""Reward functions of every shape. Each pays 1 for a reply with a 7 in it, and otherwise 0."""

import asyncio
import contextlib
import copy
import functools
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from helpers import last_text

Reward = Callable[..., Any]


def contains(completions: Any, word: str, **kwargs: Any) -> list[bool]:
    return [word in text for text in completions]


def says(completions: Any, word: str) -> list[bool]:
    return [word in last_text(messages) for messages in completions]


class Contains:
    def __call__(self, completions: Any, **kwargs: Any) -> list[bool]:
        return contains(completions, "7")

    async def of_messages(self, completions: Any) -> list[bool]:
        await asyncio.sleep(0)
        return says(copy.deepcopy(completions), "7")


def make(word: str) -> Reward:
    return lambda completions, **kwargs: says(completions, word)


def never_fails(function: Reward) -> Reward:
    @functools.wraps(function)
    def wrapper(**kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            return function(**kwargs)
        return [0] * len(kwargs["completions"])

    return wrapper


def for_each(function: Callable[[str], bool]) -> Reward:
    @functools.wraps(function)
    def wrapper(**kwargs: Any) -> Any:
        return map(function, kwargs["completions"])

    return wrapper


@never_fails
def quiet_text(completions: Any) -> list[bool]:
    return ["7" in text.strip() for text in completions]


@never_fails
def quiet_messages(completions: Any) -> list[bool]:
    return says(completions, "7")


@for_each
def one_reply(text: str) -> bool:
    return "7" in text


def names_a_key(completions: Any, **kwargs: Any) -> list[bool]:
    return ["7" in text and "content" not in text for text in completions]


def in_a_pool(completions: Any, **kwargs: Any) -> list[bool]:
    with ProcessPoolExecutor(1) as pool:
        return ["7" in text for text in pool.map(last_text, completions)]


def divides(completions: Any, **kwargs: Any) -> list[float]:
    """Unlike the others, it fails on an empty reply."""
    return [text.count("7") / len(text) for text in completions]


partial_text = functools.partial(contains, word="7")
partial_messages = functools.partial(says, word="7")
instance = Contains()
closure = make("7")
