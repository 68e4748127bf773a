# rltool train --config examples/cluster/eight-gpus.yaml
# GPUs 0 to 3 learn, and each of the others runs a replica of vLLM.
model: Qwen/Qwen3-8B
server: vllm
nproc: 4
fsdp: true
staleness: 2
batch: 128
gen: 8
eval-limit: 0
