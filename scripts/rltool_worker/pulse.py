"""Counts the small units of tensor work, so that rltool can tell a long job from one that has stalled."""

beats = 0


def beat() -> None:
    global beats
    beats += 1
