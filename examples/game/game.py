"""TextArena's Guess The Number, as an environment. For another game of one player, change the call of make."""

import random

import textarena


class Game:
    def reset(self, seed: int, **row: object) -> str:
        # TextArena allows one guess more than max_turns. Three always find one of seven numbers, with the hints.
        lowest = random.Random(seed).randint(10, 90)
        self.game = textarena.make("GuessTheNumber-v0-raw", min_number=lowest, max_number=lowest + 6, max_turns=2)
        self.game.reset(num_players=1, seed=seed)
        return self._news()

    def step(self, reply: str) -> tuple[str, float, bool]:
        done, _ = self.game.step(reply)
        if not done:
            return self._news(), 0.0, False
        rewards, info = self.game.close()
        return info[0]["reason"], rewards[0], True

    def _news(self) -> str:
        """Returns what the game has said since the last move, without its echo of that move."""
        player, observations = self.game.get_observation()
        return "\n".join(text for sender, text, _ in observations if sender != player)
