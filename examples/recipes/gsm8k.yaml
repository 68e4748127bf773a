# rltool train --config examples/recipes/gsm8k.yaml
# Ninety minutes of GRPO on GSM8K. docs/algorithms.md has the commands that score it.
data: gsm8k
time: 90m

# The prompt under which the untrained model does best.
system: Please reason step by step, and put your final answer within \boxed{}.

# With no length reward, a group that is all correct is tied, and costs no update.
reward: accuracy=1

# 64 episodes fill the sampler, and each optimizer step still sees 8 problems.
batch: 16
updates: 2
max-tokens: 384

# A few hundred problems cannot show a gain of this size, so the time goes to steps.
no-eval: true
no-validate: true
