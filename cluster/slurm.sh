#!/usr/bin/env bash
# Makes a Ray cluster of the allocation, and does one run on it. Its arguments are those of `attrirank run`:
#   sbatch cluster/slurm.sh --preset paper --corpus judgments --questions questions.csv --out /shared/runs/paper
# Activate attrirank's environment first. A job that is requeued or submitted again resumes the run.
#SBATCH --job-name=attrirank
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --mem=0
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail

# The token reaches the nodes in the environment, which other users cannot read. No dashboard is started.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_UV_RUN_RUNTIME_ENV=0

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
port=$((20000 + SLURM_JOB_ID % 10000))
# This script runs on the first node, where Debian and Ubuntu give its own name the address 127.0.1.1.
host=$({ getent ahostsv4 "${nodes[0]}" || true; hostname -I | tr ' ' '\n'; } | awk '/^[0-9.]+( |$)/ && !/^127\./ && !n++ { print $1 }')
address=${host:?has no address that the other nodes can reach}:$port

# Slurm ends these steps with the job.
start() {
  srun --nodes=1 --ntasks=1 --nodelist="$1" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="$SLURM_GPUS_ON_NODE" "${@:2}" &
}
start "${nodes[0]}" --head --node-ip-address="${address%:*}" --port="$port" --include-dashboard=false
for node in "${nodes[@]:1}"; do
  start "$node" --address="$address"
done

export RAY_ADDRESS=$address
for _ in {1..60}; do
  if python -c 'import sys, ray; ray.init(); sys.exit(len(ray.nodes()) < int(sys.argv[1]))' "${#nodes[@]}"; then
    exec attrirank run "$@"
  fi
  sleep 5
done
echo "Ray did not start on every node" >&2
exit 1
