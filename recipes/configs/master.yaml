# Each row gives a fragment under benchmarks/ its model, image, workers, GPUs and concurrencies.
# `sweepscope show KEY` tells what an entry launches.
qwen3.5-fp8-b200-sglang-disagg:
  image: lmsysorg/sglang:v0.5.18-cu130
  model: Qwen/Qwen3.5-397B-A17B-FP8
  model-prefix: qwen3.5
  precision: fp8
  framework: sglang-disagg
  runner: cluster:b200-lab
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  srt-recipe-dir: qwen3.5
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [8, 32, 128]
        srt-recipe: disaggregated.yaml:override_1p1d
        prefill: {num-worker: 1, gpus-per-worker: 4, tp: 4, ep: 1, dp-attn: false}
        decode: {num-worker: 1, gpus-per-worker: 8, tp: 8, ep: 1, dp-attn: false}
      - conc-list: [256]
        srt-recipe: disaggregated.yaml:override_2p2d
        prefill: {num-worker: 2, gpus-per-worker: 4, tp: 4, ep: 1, dp-attn: false}
        decode: {num-worker: 2, gpus-per-worker: 8, tp: 8, ep: 1, dp-attn: false}

qwen3.5-fp8-b200-sglang-agentic-mtp:
  image: lmsysorg/sglang:v0.5.18-cu130
  model: Qwen/Qwen3.5-397B-A17B-FP8
  model-prefix: qwen3.5
  precision: fp8
  framework: sglang
  runner: cluster:b200-lab
  multinode: false
  srt-recipe-dir: qwen3.5
  scenarios:
    agentic-coding:
    - search-space:
      # The selector narrows the variants, and each concurrency runs the one that names it.
      - gpus-per-worker: 4
        tp: 4
        kv-offloading: none
        spec-decoding: mtp
        conc-list: [4, 16, 32]
        srt-recipe: agentic.yaml:*_tp4_*

dsr1-fp4-b200-trt-mtp:
  image: nvcr.io#nvidia/tensorrt-llm/release:1.3.0rc14
  model: nvidia/DeepSeek-R1-0528-NVFP4-v2
  model-prefix: dsr1
  precision: fp4
  framework: trt
  runner: b200
  multinode: false
  srt-recipe-dir: dsr1
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [4, 16, 64]
        spec-decoding: mtp
        gpus-per-worker: 8
        tp: 8
        ep: 8
        srt-recipe: 8k1k.yaml

gptoss-fp4-mi355x-atom:
  model-prefix: gptoss
  image: rocm/atom:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0_atom0.1.3
  model: openai/gpt-oss-120b
  precision: fp4
  framework: atom
  runner: cluster:mi355x-lab
  multinode: false
  srt-recipe-dir: gptoss
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - {gpus-per-worker: 2, tp: 2, conc-start: 8, conc-end: 128, srt-recipe: 1k1k.yaml}
