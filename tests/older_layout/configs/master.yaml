# Each row labels the results of the recipe that it names.
qwen3.5-fp8-b200-sglang-disagg:
  image: lmsysorg/sglang:v0.5.18-cu130
  model: Qwen/Qwen3.5-397B-A17B-FP8
  model-prefix: qwen3.5
  precision: fp8
  framework: sglang-disagg
  runner: cluster:lab
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [8, 32, 128]
        prefill:
          num-worker: 1
          tp: 4
          ep: 1
          dp-attn: false
          additional-settings:
          - CONFIG_FILE=recipes/sglang/disaggregated.yaml
        decode:
          num-worker: 1
          tp: 8
          ep: 1
          dp-attn: false

qwen3.5-fp8-b200-sglang-agentic-mtp:
  image: lmsysorg/sglang:v0.5.18-cu130
  model: Qwen/Qwen3.5-397B-A17B-FP8
  model-prefix: qwen3.5
  precision: fp8
  framework: sglang
  runner: cluster:lab
  multinode: true
  scenarios:
    agentic-coding:
    - search-space:
      - conc-list: [4, 8, 16, 32]
        spec-decoding: mtp
        num-nodes: 1
        worker:
          tp: 4
          ep: 1
          dp-attn: false
          additional-settings:
          - CONFIG_FILE=recipes/sglang/agentic.yaml

dsr1-fp4-b200-dynamo-vllm:
  image: vllm/vllm-openai:v0.28.0
  model: nvidia/DeepSeek-R1-0528-NVFP4-v2
  model-prefix: dsr1
  precision: fp4
  framework: dynamo-vllm
  runner: cluster:lab
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [512, 1024, 2048]
        prefill:
          num-worker: 2
          tp: 4
          ep: 4
          dp-attn: true
          additional-settings:
          - CONFIG_FILE=recipes/vllm/disaggregated.yaml
        decode:
          num-worker: 1
          tp: 8
          ep: 8
          dp-attn: true

dsr1-fp4-b200-trt-mtp:
  image: nvcr.io#nvidia/tensorrt-llm/release:1.3.0rc14
  model: nvidia/DeepSeek-R1-0528-NVFP4-v2
  model-prefix: dsr1
  precision: fp4
  framework: trt
  runner: cluster:lab
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [4, 16, 64]
        spec-decoding: mtp
        tp: 8
        ep: 8
        srt-recipe: trtllm/aggregated.yaml

gptoss-fp4-mi355x-atom:
  model-prefix: gptoss
  image: rocm/atom:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0_atom0.1.3
  model: openai/gpt-oss-120b
  precision: fp4
  framework: atom
  runner: cluster:amd-lab
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - {tp: 2, conc-start: 8, conc-end: 128, srt-recipe: atom/aggregated.yaml}

# A single-node row without a recipe runs a benchmark script in the launcher's container.
minimaxm3-fp8-b200-vllm-agentic:
  image: vllm/vllm-openai:v0.28.0
  model: MiniMaxAI/MiniMax-M3-MXFP8
  model-prefix: minimaxm3
  precision: fp8
  framework: vllm
  runner: cluster:lab
  multinode: false
  scenarios:
    agentic-coding:
    - search-space:
      - {tp: 4, kv-offloading: none, conc-list: [2, 8, 32]}
