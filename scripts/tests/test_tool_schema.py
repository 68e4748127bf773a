"""A class's tools have the schemas that TRL would put in the prompt."""

import enum
import json
from typing import Any, Literal, Optional

import pytest
from transformers.utils import get_json_schema

from rltool_worker.user.episode import Episode
from rltool_worker.user.tool_schema import tool_schema


class Size(enum.Enum):
    SMALL = "s"
    LARGE = 2


class Environment:
    def reset(self, **kwargs):
        pass

    def get_reward(self):
        return 0.0

    @property
    def state(self):
        raise AssertionError("a property is not evaluated")

    def _private(self):
        pass

    def bare(self):
        """Takes nothing."""

    def close(self) -> None:
        """To TRL this is a tool too.

        It has two paragraphs.

        Raises:
            ValueError: never.
        """

    def step(self, action: str, times: int = 1) -> str:
        """
        Is a tool, since it takes no reply.

        Args:
            action (str): What to do,
                note: on two lines. (choices: ["up ", "down"])

            times:
                How often.

        Returns:
            What happened,
            at length.
        """

    async def nested(
        self,
        a: list[dict[str, float]],
        b: tuple[int, bool],
        c: Optional[str],  # noqa: UP045
        d: str | int | None,
        e: list[int] | str,
        f: Literal["x", 1],
        g: Size,
        h: Any,
        i: list | tuple,
        j: dict,
    ) -> "Environment":
        """Takes every kind of hint.

        Args:
            a: A.
            b: B: with a colon.
            c: C.
            d: D.
            e: E.
            f: F.
            g: G.
            h: H.
            i: I.
            j: J.
        """


def test_the_tools_and_their_schemas_are_trls():
    environment = Environment()
    names = ["bare", "close", "nested", "step"]
    theirs = [get_json_schema(getattr(environment, name))["function"] for name in names]
    assert json.dumps(Episode(Environment).reset({})["tools"]) == json.dumps(theirs)  # the keys' order counts


def undocumented(a: int):
    pass


def unhinted(a):
    """Does.

    Args:
        a: A.
    """


def undescribed(a: int):
    """Does."""


def unwritable(a: set[int]):
    """Does.

    Args:
        a: A.
    """


@pytest.mark.parametrize("function", [undocumented, unhinted, undescribed, unwritable])
def test_what_trl_refuses_is_refused_with_a_remedy(function):
    with pytest.raises(Exception, match=r"."):
        get_json_schema(function)
    with pytest.raises(TypeError, match="begin its name with _"):
        tool_schema(function)
