# ATOM takes its tensor-parallel size from the row's `gpus-per-worker`, and its graph sizes as one string.
schema: 2
name: gptoss-fp4-mi355x-atom

resources:
  gpu_type: mi355x

frontend:
  type: atomesh
  enable_multiple_frontends: false

engine: atom
roles:
  agg:
    nodes: 1
    args:
      kv_cache_dtype: fp8
      max-model-len: 2304
      max-num-seqs: 128
      cudagraph-capture-sizes: "[1,2,4,8,16,32,64,128]"
