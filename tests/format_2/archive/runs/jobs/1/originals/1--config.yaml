name: two-roles
model: {path: dsr1-alias, container: "nvcr.io#lab/sglang:1", precision: fp4}
resources: {gpu_type: gb200, gpus_per_node: 8, prefill_nodes: 1, prefill_workers: 1, gpus_per_prefill: 4,
            decode_nodes: 3, decode_workers: 5, gpus_per_decode: 4}
backend:
  type: sglang
  prefill_environment: {HF_TOKEN: REDACTED}
  sglang_config:
    prefill: {tp-size: 4, dp-size: 4, enable-dp-attention: true, api-key: REDACTED}
    decode: {tp-size: 4, served-model-name: deepseek-ai/DeepSeek-R1, speculative-algorithm: EAGLE}
benchmark: {type: sa-bench, isl: 1000, osl: 100, concurrencies: "2x4", use_chat_template: true}
