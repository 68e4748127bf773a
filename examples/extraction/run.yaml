# From this folder: rltool train --config run.yaml
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: people.jsonl
# The column "facts" holds each gold, as an object.
map: json=facts
prompt: '{text}'
system: 'Turn the text into JSON such as {"name": "Bob", "age": 50, "city": "York"}.'
# Each right field earns a share, so a reply that is partly right already teaches.
reward: json
metric: json
max-tokens: 80
batch: 4
gen: 6
steps: 10
lr: 3e-4
eval-limit: 80
