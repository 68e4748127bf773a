#!/usr/bin/env bash
# Two nodes learn, and a third samples on eight replicas. Submit it from a folder that all three see.
# A job that is requeued, or submitted again, resumes the run.
#SBATCH --nodes=3
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --requeue
set -euo pipefail

model=Qwen/Qwen3-8B
run=runs/cluster
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
RLTOOL_WORKER_TOKEN=$(openssl rand -hex 24)
VLLM_API_KEY=$(openssl rand -hex 24)
export RLTOOL_WORKER_TOKEN VLLM_API_KEY VLLM_ALLOW_RUNTIME_LORA_UPDATING=1

on() { srun --nodes=1 --ntasks=1 --overlap --nodelist="$1" "${@:2}" & }
await() { for _ in $(seq 360); do curl -s -o /dev/null "$1" && return; sleep 5; done; return 1; }

for rank in 0 1; do
  on "${nodes[rank]}" rltool worker --host 0.0.0.0 --nproc 8 --fsdp --nodes 2 --node-rank "$rank" --rendezvous "${nodes[0]}:29500"
done
servers=()
for gpu in {0..7}; do
  on "${nodes[2]}" env CUDA_VISIBLE_DEVICES="$gpu" vllm serve "$model" --port "800$gpu" --enable-lora --max-lora-rank 16 --max-loras 5
  servers+=("http://${nodes[2]}:800$gpu")
done
learner=http://${nodes[0]}:8100
for url in "${servers[@]}" "$learner"; do await "$url/health"; done

place=(--learner "$learner" --server "$(IFS=,; echo "${servers[*]}")" --key-env VLLM_API_KEY)
if [ -e "$run/run.json" ]; then
  rltool train --resume "$run" "${place[@]}"
else
  rltool train --out "$run" "${place[@]}" --model "$model" --staleness 2 --batch 256 --gen 8 --eval-limit 0
fi
