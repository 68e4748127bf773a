# From this folder: rltool train --config run.yaml
model: ibm-granite/granite-4.0-350m
data: mbpp.jsonl
reward: tests
# Short replies are what makes this quick on a CPU.
system: Reply with only the Python code, without comments or examples.
max-tokens: 160
batch: 4
gen: 4
steps: 12
lr: 1e-4
eval-limit: 80
no-validate: true
