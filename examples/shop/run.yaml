# From this folder: rltool train --config run.yaml
# Each key is a flag of rltool train, and a flag on the command line wins.

# A Hugging Face name, or a folder. This one can already call tools.
model: ibm-granite/granite-4.0-350m
# The class Shop in shop.py. With no data, it makes each problem from a seed. The reward is its get_reward.
env: py:shop.py:Shop
system: You run a shop. List the customer's orders first, then make the change. End with a few words.
# Three turns are enough: look up, change, reply. The fourth allows for one mistake.
max-turns: 4
# The longest reply in one turn, in tokens.
max-tokens: 56

# A step runs `gen` episodes of each of `batch` problems, and learns from the better ones.
batch: 8
gen: 4
steps: 12
# The learning rate.
lr: 5e-5
# How many held-out problems are scored, before and after training.
eval-limit: 100
