# From this folder: rltool train --config run.yaml
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: questions.csv
reward: py:rewards.py:brevity
max-tokens: 48
batch: 4
steps: 12
lr: 3e-4
