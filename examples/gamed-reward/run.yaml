# From this folder: rltool train --config run.yaml
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: questions.csv
# The reward teaches, and has a hole.
reward: py:rewards.py:mentions
# The metric only judges. It pays nothing for a reply that names several cities.
metric: label
system: Answer in one short sentence.
# This leaves room to repeat all three cities.
max-tokens: 32
batch: 4
gen: 8
steps: 14
lr: 3e-4
eval-limit: 80
