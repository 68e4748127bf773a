# From this folder: rltool train --config run.yaml
# Each key is a flag of rltool train, and a flag on the command line wins.

# A Hugging Face name, or a folder. So small a model trains in about a minute.
model: HuggingFaceTB/SmolLM2-135M-Instruct
# The column named question is the prompt. The reward gets the other columns as keyword arguments.
data: questions.csv
# The function brevity in rewards.py. With no accuracy among the rewards, the verdict goes by this one.
reward: py:rewards.py:brevity
# A hint makes some first replies short enough to earn a reward, and only those can be reinforced.
system: Answer in one short sentence.
# The longest reply, in tokens.
max-tokens: 64

# A step runs `gen` episodes of each of `batch` problems, and learns from the better ones.
batch: 4
gen: 4
steps: 10
# The learning rate. This one suits a 135M model and a short run; leave it out for a larger model.
lr: 3e-4
# How many held-out problems are scored, before and after training.
eval-limit: 60
