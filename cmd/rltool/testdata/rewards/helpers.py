"""What the reward functions beside it import."""


def last_text(messages: list[dict[str, str]]) -> str:
    return messages[-1]["content"]
