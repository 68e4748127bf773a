# rltool train --config examples/recipes/gsm8k.yaml --init runs/default
# More GRPO on GSM8K, after the default run. docs/performance.md has the commands that score it.
data: gsm8k
# For a longer run, raise this, or give --resume RUN --steps N afterwards.
steps: 18

# The prompt under which the untrained model does best.
system: Please reason step by step, and put your final answer within \boxed{}.

# With no length reward, a group that is all correct is tied, and costs no update.
reward: accuracy=1

# 64 episodes fill the sampler, and each optimizer step still sees 8 problems.
batch: 16
updates: 2
max-tokens: 400
lr: 4.5e-5
decay: linear

# Later problems start while a step waits for its longest reply.
staleness: 2

# A few hundred problems cannot show a gain of this size, so the time goes to steps.
no-eval: true
no-validate: true
