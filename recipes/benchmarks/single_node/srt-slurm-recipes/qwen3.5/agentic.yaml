# Agentic trace replay with speculation. `run` imposes the golden acceptance length of its draft length.
schema: 2

base:
  name: qwen3.5-fp8-b200-sglang-agentic
  resources:
    gpu_type: b200
  frontend:
    type: sglang
    enable_multiple_frontends: false
  engine: sglang
  roles:
    agg:
      nodes: 1
      args:
        served-model-name: Qwen/Qwen3.5-397B-A17B-FP8
        tensor-parallel-size: 4
        kv-cache-dtype: fp8_e4m3
        enable-metrics: true
        speculative-algorithm: NEXTN
        speculative-num-steps: 3
        speculative-eagle-topk: 1
        speculative-num-draft-tokens: 4

override_tp4_c4:
  roles:
    agg:
      args:
        max-running-requests: 8
        cuda-graph-max-bs: 8
  benchmark:
    env:
      CONC: "4"

zip_override_tp4_busy:
  roles:
    agg:
      args:
        max-running-requests: [32, 64]
        cuda-graph-max-bs: [32, 64]
  benchmark:
    env:
      CONC: ["16", "32"]
