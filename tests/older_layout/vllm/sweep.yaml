# Six jobs. One parameter sets both the GPU count and the tensor-parallel size, so they cannot drift apart.
schema: 2
name: gptoss-fp4-h200-vllm

sweep:
  tp: [2, 4, 8]
  batch: [64, 256]

model:
  path: hf:openai/gpt-oss-120b
  container: vllm/vllm-openai:v0.28.0
  precision: fp4

resources:
  gpu_type: h200
  gpus_per_node: 8

frontend:
  type: vllm
  enable_multiple_frontends: false

engine:
  type: vllm
  connector: null
roles:
  agg:
    nodes: 1
    workers: 1
    gpus: "{tp}"
    args:
      tensor-parallel-size: "{tp}"
      max-num-seqs: "{batch}"
      max-cudagraph-capture-size: "{batch}"
      max-model-len: 2304
      no-enable-prefix-caching: true

benchmark:
  type: sa-bench
  isl: 1024
  osl: 1024
  concurrencies: [4, 16, "{batch}"]
