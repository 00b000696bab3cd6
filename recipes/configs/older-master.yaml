# The older layout: a row only labels a whole recipe, or runs a script, and runners/launch_lab.sh starts either.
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
