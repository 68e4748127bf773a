"""Calls a reward function with completions in the form that it was written for.

TRL passes text or lists of messages, as the data has it, and a function is written for one of the two. Its code cannot
say which, since the work may be done behind a partial, a decorator or an import. So it is offered messages, and
watched: one that looks inside a message wants messages, and any other is called again with text.
"""

from __future__ import annotations

import asyncio
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Dict  # noqa: UP035 (Python 3.8 cannot subscript dict)

from .reward_arguments import as_messages, as_text


class WatchedMessage(Dict[str, Any]):  # noqa: UP006
    """A message that notes when a key is looked up. The note is on the class, so that a copy is watched too."""

    was_read = False

    def __getitem__(self, key: str) -> Any:
        WatchedMessage.was_read = True
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        WatchedMessage.was_read = True
        return super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        WatchedMessage.was_read = True
        return super().get(key, default)


class RewardFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.names = accepted_names(function)
        # form is None until a group has shown which the function wants.
        self.form: Callable[[dict[str, Any]], dict[str, Any]] | None = None
        # As in TRL there is one loop, since a client or a semaphore belongs to the loop that first used it.
        self.loop = asyncio.new_event_loop()
        # logged is what the call whose result counts gave to log_metric.
        self.logged: dict[str, list[float]] = {}

    def __call__(self, request: dict[str, Any]) -> Any:
        if self.form is None:
            return self.find_form(request)
        return self.call(self.form(request))

    def log_metric(self, name: str, value: float) -> None:
        if math.isfinite(float(value)):  # the mean of an empty list is no reason to stop a run
            self.logged.setdefault(str(name), []).append(float(value))

    def call(self, keywords: dict[str, Any]) -> Any:
        self.logged = {}
        keywords = {**keywords, "log_metric": self.log_metric}
        if self.names is not None:
            keywords = {name: value for name, value in keywords.items() if name in self.names}
        result = self.function(**keywords)
        if inspect.isawaitable(result):
            result = self.loop.run_until_complete(result)
        if isinstance(result, Mapping):
            return by_completion(result)
        if isinstance(result, Iterable) and not isinstance(result, str):
            return list(result)  # it may be a tuple, a generator or an array
        return result

    def find_form(self, request: dict[str, Any]) -> Any:
        """Scores a group, and settles the form if the group tells the two apart."""
        keywords = as_messages(request)
        keywords["completions"] = [[WatchedMessage(m) for m in messages] for messages in keywords["completions"]]
        WatchedMessage.was_read = False
        try:
            for_messages = self.call(keywords)
        except Exception:
            if WatchedMessage.was_read:
                raise
            for_messages = None
        if WatchedMessage.was_read:
            self.form = as_messages
            return for_messages
        logged_for_messages = self.logged
        try:
            for_text = self.call(as_text(request))
        except Exception:
            if for_messages is None or self.takes_text(request):
                raise
            self.form = as_messages  # it reads them out of sight, as in another process
            self.logged = logged_for_messages
            return for_messages
        if for_text != for_messages:
            self.form = as_text
        return for_text

    def takes_text(self, request: dict[str, Any]) -> bool:
        """Tells a function that fails on all text from one that fails on some reply, such as an empty one."""
        keywords = as_text(request)
        keywords["completions"] = ["The answer is 1."] * len(keywords["completions"])
        try:
            self.call(keywords)
        except Exception:
            return False
        return True


def by_completion(parts: Mapping[str, Any]) -> Any:
    """Turns a list for each named part into named parts for each completion. Any other dict is returned as it is."""
    if not all(isinstance(values, Iterable) and not isinstance(values, str) for values in parts.values()):
        return parts
    lists = {name: list(values) for name, values in parts.items()}
    if len({len(values) for values in lists.values()}) != 1:
        return lists
    return [dict(zip(lists, row)) for row in zip(*lists.values())]  # noqa: B905 (Python 3.8 has no strict)


def accepted_names(function: Callable[..., Any]) -> set[str] | None:
    """Returns the keywords that a function takes, or None if it takes any."""
    outer = inspect.signature(function, follow_wrapped=False).parameters
    inner = inspect.signature(function).parameters

    def takes_any(parameters: Iterable[inspect.Parameter]) -> bool:
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)

    if not takes_any(outer.values()):
        return set(outer)
    # A decorator hands its keywords on, unless what it wraps is no reward function itself, but scores one reply.
    if not takes_any(inner.values()) and inner.keys() & {"completions", "completion_ids"}:
        return {*outer, *inner}
    return None
