# Agentic trace replay with speculation. The client takes its concurrency from the master row.
schema: 2
name: qwen3.5-fp8-b200-sglang-agentic

model:
  path: hf:Qwen/Qwen3.5-397B-A17B-FP8
  container: lmsysorg/sglang:v0.5.18-cu130
  precision: fp8

resources:
  gpu_type: b200
  gpus_per_node: 8

frontend:
  type: sglang
  enable_multiple_frontends: false

engine: sglang
roles:
  agg:
    nodes: 1
    workers: 1
    gpus: 4
    env:
      SGLANG_SIMULATE_ACC_LEN: "3.1"
      SGLANG_SIMULATE_ACC_METHOD: match-expected
    args:
      served-model-name: Qwen/Qwen3.5-397B-A17B-FP8
      tensor-parallel-size: 4
      kv-cache-dtype: fp8_e4m3
      max-running-requests: 64
      cuda-graph-max-bs: 64
      speculative-algorithm: NEXTN
      speculative-num-steps: 3
      speculative-eagle-topk: 1
      speculative-num-draft-tokens: 4

benchmark:
  type: custom
  command: bash /infmax-workspace/benchmarks/multi_node/agentic_srt.sh
  env:
    INFMAX_CONTAINER_WORKSPACE: /infmax-workspace
    RESULT_DIR: /logs/agentic
