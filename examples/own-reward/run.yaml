# From this folder: rltool train --config run.yaml
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: questions.csv
# With no accuracy among the rewards, the verdict goes by this one.
reward: py:rewards.py:brevity
# A hint makes some first replies short enough to earn a reward, and only those can be reinforced.
system: Answer in one short sentence.
max-tokens: 64
batch: 4
steps: 10
lr: 3e-4
eval-limit: 60
