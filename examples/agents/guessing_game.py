# /// script
# requires-python = ">=3.11"
# dependencies = []
# ///
"""An environment with its own reward, for the `cmd:` protocol: find a number from higher/lower hints."""

import json
import os
import random
import re
import sys
import urllib.error
import urllib.request
from pathlib import Path

HIGHEST = 16
GUESSES = 4
RULES = f"Guess my number from 1 to {HIGHEST}. You have {GUESSES} guesses. Reply with one number only."


def chat(messages: list[dict[str, str]]) -> str:
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions",
        data=json.dumps({"model": "policy", "messages": messages}).encode(),
        headers={"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"].get("content") or ""


def play(secret: int) -> tuple[str, bool]:
    """Return the model's last reply and whether it found the secret."""
    messages = []
    prompt = RULES
    for _ in range(GUESSES):
        messages.append({"role": "user", "content": prompt})
        reply = chat(messages)
        messages.append({"role": "assistant", "content": reply})
        # Only the last number counts, or listing them all would win.
        numbers = re.findall(r"\d{1,9}", reply)
        if not numbers:
            prompt = "Reply with one number only."
        elif (guess := int(numbers[-1])) == secret:
            return reply, True
        else:
            prompt = f"{'Higher' if secret > guess else 'Lower'} than {guess}. Guess again."
    return reply, False


if __name__ == "__main__":
    # Episodes of one question share a secret, so their rewards can be compared. The model never sees the
    # question, so it cannot memorise the secrets.
    secret = random.Random(sys.stdin.read().strip()).randint(1, HIGHEST)
    try:
        reply, won = play(secret)
    except urllib.error.HTTPError as error:
        sys.exit(f"{error}: {error.read().decode()}")
    Path(os.environ["RLTOOL_REWARD_FILE"]).write_text("1" if won else "0")
    print(reply)
