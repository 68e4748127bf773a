# rltool train --config examples/cluster/one-gpu.yaml
# vLLM takes 40% of the GPU's memory, and the learner uses the rest.
model: Qwen/Qwen3-0.6B
server: vllm
batch: 32
gen: 8
eval-limit: 0
