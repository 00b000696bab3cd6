#!/bin/bash
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --time=00:30:00
#SBATCH --no-requeue
#SBATCH --propagate=NONE
#SBATCH --cpus-per-task=2
# Usage: job.sh JOB_DIR [STEP]
JOB_DIR=$1

job_environment() {
    export IMAGE=''
    export MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
    export MODEL_PREFIX=SmolLM2-135M-Instruct
    export PRECISION=fp32
    export FRAMEWORK=transformers
    export EXP_NAME=SmolLM2-135M-Instruct_32_16
    export ISL=32
    export OSL=16
    export MAX_MODEL_LEN=304
    export SPEC_DECODING=none
    export DURATION=''
    export KV_OFFLOADING=''
    export TOTAL_CPU_DRAM_GB=''
    export KV_P2P_TRANSFER=''
    export KV_OFFLOAD_BACKEND_METADATA=''
    export ROUTER_METADATA=''
    export KV_OFFLOAD_BACKEND=''
    export REQUIRE_POWER=0
    export DISAGG=false
    export TP=1
    export PP_SIZE=1
    export DCP_SIZE=1
    export PCP_SIZE=1
    export EP_SIZE=1
    export DP_ATTENTION=false
    export GPU_COUNT=1
    export RUN_EVAL=false
    export EVAL_ONLY=false
    export EVAL_LIMIT=''
    export EVAL_CONC=''
    export SCENARIO_TYPE=fixed-seq-len
    export SCENARIO_SUBDIR=fixed_seq_len/
    export IS_AGENTIC=0
    export RANDOM_RANGE_RATIO=0.8
    export RECIPE_FINGERPRINT=''
    export PYTHONDONTWRITEBYTECODE=1
    export CONC_LIST='2 8'
    export RESULT_FILENAME=SmolLM2-135M-Instruct_32_16_fp32_transformers_tp1-pp1-dcp1-pcp1-ep1-dpafalse_disagg-false_spec-none_conc2x8_9a2eb72a.5
    export RUNNER_NAME=cpu-tuning.9a2eb72a.5
}

health_path=/health
metrics_path=/metrics
health_seconds=1800
host_seconds=300
host_may_fail=false
silence_seconds=1800
job_seconds=1800
fixed_port=''

server() {
    export OMP_NUM_THREADS=1
    export HF_HUB_OFFLINE=1
    note_versions transformers transformers torch
    exec bash -c 'transformers serve "$MODEL" --host "$SRT_FRONTEND_HOST" --port "$SRT_FRONTEND_PORT" "$@"' server --cb-block-size 32 --cb-max-batch-tokens 64 --cb-num-blocks 256 --continuous-batching --device cpu --dtype float32
}

find_client() {
    export HF_HUB_OFFLINE=1
    command -v aiperf >/dev/null || { echo 'aiperf: not found on the PATH; `pip install aiperf` installs it'; exit 127; }
    note_versions aiperf aiperf
}

client() {
    export HF_HUB_OFFLINE=1
    export CONC=$1
    exec aiperf profile --endpoint-type completions --extra-inputs '{"generation_config": "{\"eos_token_id\": -1}"}' --isl 32 --model HuggingFaceTB/SmolLM2-135M-Instruct --no-gpu-telemetry --no-server-metrics --osl 16 --record-processors 1 --streaming --ui none --use-server-token-count --warmup-request-count 1 --workers-max 1 --url "http://$SRT_FRONTEND_HOST:$SRT_FRONTEND_PORT" --concurrency "$CONC" --request-count "$((CONC * 4))" --num-dataset-entries "$((CONC * 6))" --random-seed "$CONC" --artifact-dir "$RESULT_DIR/conc$CONC"
}

benchmark() {
    measure conc2/server_metrics 'concurrency 2' client 2
    measure conc8/server_metrics 'concurrency 8' client 8
}

source "$JOB_DIR/supervisor.sh"
