# ATOM takes its tensor-parallel size from the role's `gpus`, and its graph sizes as one string.
schema: 2
name: gptoss-fp4-mi355x-atom

model:
  path: hf:openai/gpt-oss-120b
  container: rocm/atom:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0_atom0.1.3
  precision: fp4

resources:
  gpu_type: mi355x
  gpus_per_node: 8

frontend:
  type: atomesh
  enable_multiple_frontends: false

engine: atom
roles:
  agg:
    nodes: 1
    workers: 1
    gpus: 2
    args:
      kv_cache_dtype: fp8
      max-model-len: 2304
      max-num-seqs: 128
      cudagraph-capture-sizes: "[1,2,4,8,16,32,64,128]"

benchmark:
  type: sa-bench
  isl: 1024
  osl: 1024
  concurrencies: [8, 16, 32, 64, 128]
