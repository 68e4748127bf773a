# The third stage trains the first stage's policy on the reward model. Its data and its metric come from that run.
algo: grpo
init: runs/sft
reward: model:runs/rm
kl: 0.05
steps: 10
lr: 2e-4
no-validate: true
out: runs/policy
