# From this folder: rltool train --config run.yaml
# Each key is a flag of rltool train, and a flag on the command line wins.

# A Hugging Face name, or a folder. So small a model trains in about a minute.
model: HuggingFaceTB/SmolLM2-135M-Instruct
# The column named label holds the right answers, and its values are the classes.
data: messages.csv
# What the model is asked: a template of the row's columns, and a system prompt.
prompt: '{message}'
system: Say what the message is about. Answer with one of payment, delivery and login.
# The reward teaches, and the metric judges. Here both ask whether the reply names the right class.
reward: label
metric: label
# Without solved examples, so small a model rarely answers in one word, and few replies would be paid.
shots: 4
# The longest reply, in tokens.
max-tokens: 8

# A step runs `gen` episodes of each of `batch` problems, and learns from the better ones.
batch: 6
gen: 6
steps: 12
# The learning rate. This one suits a 135M model and a short run; leave it out for a larger model.
lr: 3e-4
# How many held-out problems are scored, before and after training.
eval-limit: 80
