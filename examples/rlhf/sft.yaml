# The first stage teaches the form of an answer, from examples of mixed quality.
algo: sft
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: replies.csv
metric: py:rule.py:good
max-tokens: 48
batch: 8
steps: 25
lr: 5e-4
out: runs/sft
