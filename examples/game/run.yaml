# From this folder, with TextArena in the active virtual environment: rltool train --config run.yaml
model: ibm-granite/granite-4.0-350m
env: py:game.py:Game
system: Reply with nothing but your guess, in square brackets.
# The game has three guesses, and lets an invalid one be made again.
max-turns: 4
max-tokens: 16
batch: 4
gen: 6
steps: 10
lr: 1e-4
eval-limit: 100
no-validate: true
