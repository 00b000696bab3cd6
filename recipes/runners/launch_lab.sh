#!/usr/bin/env bash
# A pool launcher in InferenceX's older style, here to show what the launcher rules read. `sweepscope run` needs none.
set -euo pipefail

export SQUASH_FILE="/shared/images/${IMAGE//[^A-Za-z0-9.]/_}.sqsh"
if [[ ! -s "$SQUASH_FILE" ]]; then
    enroot import -o "$SQUASH_FILE" "docker://$IMAGE"
fi

export HF_HUB_CACHE=/shared/huggingface/hub
hf download "$MODEL"

if [[ -n "${CONFIG_FILE:-}" ]]; then
    git clone https://github.com/NVIDIA/srt-slurm.git
    cd srt-slurm
    git checkout "$SRT_SLURM_REF"
    cp -r "$GITHUB_WORKSPACE/vllm" recipes/
    envsubst < "$GITHUB_WORKSPACE/runners/srt-slurm/lab.yaml" > srtslurm.yaml
    srtctl apply -f "$CONFIG_FILE"
    exit
fi

REPOSITORY_MOUNT=/repo
export INFMAX_CONTAINER_WORKSPACE="$REPOSITORY_MOUNT"
srun --gpus="$GPU_COUNT" --container-image="$SQUASH_FILE" \
    --container-mounts="$GITHUB_WORKSPACE:$REPOSITORY_MOUNT,$HF_HUB_CACHE:$HF_HUB_CACHE" \
    --container-workdir="$REPOSITORY_MOUNT" \
    bash "benchmarks/single_node/${SCENARIO_SUBDIR}${MODEL_PREFIX}_${PRECISION}_b200.sh"
