# From this folder: rltool train --config run.yaml
model: ibm-granite/granite-4.0-350m
# With no data, the shop makes each problem from a seed. The reward is its get_reward.
env: py:shop.py:Shop
system: You run a shop. List the customer's orders first, then make the change. End with a few words.
# Three turns are enough: look up, change, reply. The fourth allows for one mistake.
max-turns: 4
max-tokens: 56
batch: 8
gen: 4
steps: 12
lr: 5e-5
eval-limit: 100
