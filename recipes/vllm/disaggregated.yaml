# The older layout: a whole recipe in schema 1, which configs/older-master.yaml labels.
# Two DEP4 prefill workers share a node and feed one DEP8 decode worker.
name: dsr1-fp4-b200-vllm-2p1d

model:
  path: hf:nvidia/DeepSeek-R1-0528-NVFP4-v2
  container: vllm/vllm-openai:v0.28.0
  precision: fp4

resources:
  gpu_type: b200
  gpus_per_node: 8
  prefill_nodes: 1
  prefill_workers: 2
  gpus_per_prefill: 4
  decode_nodes: 1
  decode_workers: 1
  gpus_per_decode: 8

environment:
  HF_HUB_CACHE: /huggingface/hub

frontend:
  type: dynamo
  enable_multiple_frontends: false

backend:
  type: vllm
  connector: null
  vllm_config:
    prefill:
      data-parallel-size: 4
      enable-expert-parallel: true
      max-model-len: 9472
      max-num-batched-tokens: 16384
      kv-cache-dtype: fp8
      enforce-eager: true
      kv-transfer-config: '{"kv_connector": "NixlConnector", "kv_role": "kv_producer"}'
    decode:
      data-parallel-size: 8
      enable-expert-parallel: true
      max-model-len: 9472
      kv-cache-dtype: fp8
      max-num-seqs: 256
      max-cudagraph-capture-size: 256
      gpu-memory-utilization: 0.9
      kv-transfer-config: '{"kv_connector": "NixlConnector", "kv_role": "kv_consumer"}'

benchmark:
  type: sa-bench
  isl: 8192
  osl: 1024
  concurrencies: "512x1024x2048"
