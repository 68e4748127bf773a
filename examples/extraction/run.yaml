# From this folder: rltool train --config run.yaml
# Each key is a flag of rltool train, and a flag on the command line wins.

# A Hugging Face name, or a folder. So small a model trains in about a minute.
model: HuggingFaceTB/SmolLM2-135M-Instruct
# The column named facts holds each right answer, as an object.
data: people.jsonl
map: json=facts
# What the model is asked: a template of the row's columns, and a system prompt.
prompt: '{text}'
system: 'Turn the text into JSON such as {"name": "Bob", "age": 50, "city": "York"}.'
# The reward teaches, and the metric judges. Each right field earns a share, so a partly right reply already teaches.
reward: json
metric: json
# The longest reply, in tokens.
max-tokens: 80

# A step runs `gen` episodes of each of `batch` problems, and learns from the better ones.
batch: 4
gen: 6
steps: 10
# The learning rate. This one suits a 135M model and a short run; leave it out for a larger model.
lr: 3e-4
# How many held-out problems are scored, before and after training.
eval-limit: 80
