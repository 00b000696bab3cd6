# TP4 prefill and TP8 decode. The row says how many workers there are, and the cluster's record what `@fabric` is.
schema: 2

base:
  name: qwen3.5-fp8-b200-sglang-disagg
  resources:
    gpu_type: b200
  frontend:
    type: sglang-router
    enable_multiple_frontends: false
  environment:
    NCCL_SOCKET_IFNAME: "@fabric.socket-ifname"
  engine: sglang
  roles:
    prefill:
      nodes: 1
      args: &shared_args
        served-model-name: Qwen/Qwen3.5-397B-A17B-FP8
        tensor-parallel-size: 4
        context-length: 9472
        kv-cache-dtype: fp8_e4m3
        max-running-requests: 128
        disable-radix-cache: true
        disaggregation-transfer-backend: nixl
        disaggregation-ib-device: "@fabric.rdma-devices"
    decode:
      args:
        <<: *shared_args
        tensor-parallel-size: 8
        cuda-graph-max-bs: 128

override_1p1d:
  roles:
    decode:
      nodes: 1

override_2p2d:
  roles:
    decode:
      nodes: 2
