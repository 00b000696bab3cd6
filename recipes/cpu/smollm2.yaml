# A 135M-parameter model on one CPU core: a real server and a real client, with no GPU and no container.
# recipes/cpu/run installs the two and runs this file. Its figures say nothing about GPUs.
schema: 2
base:
  name: smollm2
  model:
    path: hf:HuggingFaceTB/SmolLM2-135M-Instruct
    precision: bf16
  resources:
    gpu_type: cpu
    gpus_per_node: 1
  slurm:
    time_limit: "00:30:00"
  sbatch_directives:
    cpus-per-task: "2" # one for the server and one for the client
  environment:
    HF_HUB_OFFLINE: "1" # recipes/cpu/run has downloaded the model
    PYTHONDONTWRITEBYTECODE: "" # or every start would compile PyTorch and AIPerf again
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
        OMP_NUM_THREADS: "1" # leaves a core to the client
      args:
        device: cpu
        dtype: bfloat16
        continuous-batching: true
        cb-block-size: 32
        cb-num-blocks: 256
        cb-max-batch-tokens: 256
  benchmark:
    type: aiperf
    isl: 64
    osl: 32
    concurrencies: [1, 2, 4, 8, 16]
    num_prompts_mult: 4
    aiperf_args:
      # This server refuses ignore_eos. An end-of-text id that never occurs fixes the output length instead.
      extra-inputs: '{"generation_config": "{\"eos_token_id\": -1}"}'
      use-server-token-count: true
      warmup-request-count: 1
      no-server-metrics: true
      workers-max: 1
      record-processors: 1

override_bf16: {}

override_fp32:
  model: {precision: fp32}
  roles: {agg: {args: {dtype: float32}}}

override_fp16:
  model: {precision: fp16}
  roles: {agg: {args: {dtype: float16}}}

# Short enough to tune with in a few minutes, also on a CPU that is slow at bf16.
override_short:
  model: {precision: fp32}
  roles: {agg: {args: {dtype: float32}}}
  benchmark: {isl: 32, osl: 16, concurrencies: [2, 8]}

# A real regression to review: one request at a time.
override_no_batching:
  roles:
    agg:
      args:
        no-continuous-batching: true
        continuous-batching: null
        cb-block-size: null
        cb-num-blocks: null
        cb-max-batch-tokens: null
