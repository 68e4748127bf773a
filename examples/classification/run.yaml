# From this folder: rltool train --config run.yaml
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: messages.csv
# The column named label is the gold, and its values are the classes.
prompt: '{message}'
system: Say what the message is about. Answer with one of payment, delivery and login.
reward: label
metric: label
# Without solved examples, so small a model rarely answers in one word, and few replies would be paid.
shots: 4
max-tokens: 8
gen: 6
batch: 6
steps: 12
lr: 3e-4
eval-limit: 80
