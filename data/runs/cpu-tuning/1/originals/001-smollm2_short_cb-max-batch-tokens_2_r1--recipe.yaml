name: smollm2_short
model:
  path: hf:HuggingFaceTB/SmolLM2-135M-Instruct
  precision: fp32
resources:
  gpu_type: cpu
  gpus_per_node: 1
slurm:
  time_limit: 00:30:00
sbatch_directives:
  cpus-per-task: '2'
environment:
  HF_HUB_OFFLINE: '1'
engine:
  type: command
  framework: transformers
  command: transformers serve "$MODEL" --host "$SRT_FRONTEND_HOST" --port "$SRT_FRONTEND_PORT"
  health: /health
roles:
  agg:
    nodes: 1
    workers: 1
    gpus: 1
    env:
      OMP_NUM_THREADS: '1'
    args:
      device: cpu
      dtype: float32
      continuous-batching: true
      cb-block-size: 32
      cb-num-blocks: 256
      cb-max-batch-tokens: 2
benchmark:
  type: aiperf
  isl: 32
  osl: 16
  concurrencies:
  - 2
  - 8
  num_prompts_mult: 4
  aiperf_args:
    extra-inputs: '{"generation_config": "{\"eos_token_id\": -1}"}'
    use-server-token-count: true
    warmup-request-count: 1
    no-server-metrics: true
    workers-max: 1
    record-processors: 1
schema: 2
