# rltool train --config examples/cluster/one-gpu.yaml
# rltool shares the card between vLLM and the learner. Since vLLM is named, the run stops if it cannot start.
model: Qwen/Qwen3-0.6B
server: vllm
batch: 32
gen: 8
eval-limit: 0
