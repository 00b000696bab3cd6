# Three jobs from one base, in SGLang 1.0's spellings. `sweepscope show` lists them.
schema: 2

base:
  name: dsr1-fp8-h200-sglang
  model:
    path: hf:deepseek-ai/DeepSeek-R1-0528
    container: lmsysorg/sglang:v1.0.1
    precision: fp8
  resources:
    gpu_type: h200
    gpus_per_node: 8
  frontend:
    type: sglang-router
    enable_multiple_frontends: false
  engine: sglang
  roles:
    agg:
      nodes: 1
      workers: 1
      args:
        tp-size: 8
        context-length: 2304
        disable-radix-cache: true
  benchmark:
    type: sa-bench
    isl: 1024
    osl: 1024
    use_chat_template: true

override_low_latency:
  roles:
    agg:
      args:
        cuda-graph-max-bs-decode: 16
        speculative-algorithm: NEXTN
  benchmark:
    concurrencies: [1, 4, 16]

# Lists are zipped: one worker on one node, then two on two.
zip_override_throughput:
  roles:
    agg:
      nodes: [1, 2]
      workers: [1, 2]
      args:
        attn-dp-size: 8
        max-running-requests: 512
        cuda-graph-max-bs-decode: 64
  benchmark:
    concurrencies: ["256x512", "512x1024"]
