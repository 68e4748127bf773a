# From this folder: rltool train --config run.yaml
model: ibm-granite/granite-4.0-350m
# With no data, the shop makes each problem from a seed. The reward is its get_reward.
env: py:shop.py:Shop
system: You run a shop. List the customer's orders first, then make the change. End with a few words.
# Three turns are enough: look up, change, reply. The fourth allows for one mistake.
max-turns: 4
max-tokens: 56
batch: 4
gen: 4
steps: 10
lr: 3e-4
eval-limit: 60
no-validate: true
