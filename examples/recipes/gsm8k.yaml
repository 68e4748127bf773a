# rltool train --config examples/recipes/gsm8k.yaml
# The best settings that are known for GSM8K, which are those of the default run. Start longer experiments from here.
# docs/performance.md has the result, and the commands that score it.
data: gsm8k
# To train for longer, raise this, or give --resume RUN --steps N afterwards. That has not been shown to help.
steps: 22

# The prompt under which the untrained model does best.
system: Please reason step by step, and put your final answer within \boxed{}.

# With no length reward, a group that is all correct is tied, and costs no update.
reward: accuracy=1

# 64 episodes fill the sampler, and each optimizer step still sees 8 problems.
batch: 16
updates: 2
lr: 4.5e-5

# A few hundred problems cannot show a gain of this size, so score all of them afterwards.
no-eval: true
no-validate: true
