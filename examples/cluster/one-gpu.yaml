# rltool train --config examples/cluster/one-gpu.yaml
# rltool installs and starts vLLM, and shares the card between it and the learner.
model: Qwen/Qwen3-0.6B
batch: 32
gen: 8
eval-limit: 0
