# From this folder: rltool train --config run.yaml
algo: distill
model: HuggingFaceTB/SmolLM2-135M-Instruct
teacher: HuggingFaceTB/SmolLM2-1.7B-Instruct
data: dates.csv
eval-data: held-out.csv
prompt: '{text} Write that date as YYYY-MM-DD, and nothing else.'
# The student learns from the teacher alone. This only judges it.
metric: py:rewards.py:exact
max-tokens: 24
steps: 30
decay: linear
lr: 4e-4
no-validate: true
