# One TP4 prefill worker and one TP8 decode worker, measured by a client of the recipe's own.
schema: 2
name: qwen3.5-fp8-b200-sglang-1p1d

model:
  path: hf:Qwen/Qwen3.5-397B-A17B-FP8
  container: lmsysorg/sglang:v0.5.18-cu130
  precision: fp8

identity:
  container:
    image: lmsysorg/sglang:v0.5.18-cu130

slurm:
  time_limit: "4:00:00"

resources:
  gpu_type: b200
  gpus_per_node: 8

environment:
  HF_HUB_CACHE: /huggingface/hub

frontend:
  type: sglang-router
  enable_multiple_frontends: false

engine: sglang
roles:
  prefill:
    nodes: 1
    workers: 1
    gpus: 4
    args: &shared_args
      served-model-name: Qwen/Qwen3.5-397B-A17B-FP8
      tensor-parallel-size: 4
      context-length: 9472
      kv-cache-dtype: fp8_e4m3
      max-running-requests: 128
      disable-radix-cache: true
      disaggregation-transfer-backend: nixl
  decode:
    nodes: 1
    workers: 1
    gpus: 8
    args:
      <<: *shared_args
      tensor-parallel-size: 8
      cuda-graph-bs: [1, 2, 4, 8, 16, 32, 64, 128]

benchmark:
  type: custom
  command: |
    set -euo pipefail
    for concurrency in 8 32 128; do
      python3 /infmax-workspace/utils/bench_serving/benchmark_serving.py \
        --backend openai \
        --base-url "http://$SRT_FRONTEND_HOST:$SRT_FRONTEND_PORT" \
        --model Qwen/Qwen3.5-397B-A17B-FP8 \
        --dataset-name random --random-input-len 8192 --random-output-len 1024 \
        --random-range-ratio 0.8 \
        --num-prompts "$((10 * concurrency))" \
        --max-concurrency "$concurrency" \
        --ignore-eos \
        --save-result --result-dir /logs --result-filename "concurrency_$concurrency.json"
    done
