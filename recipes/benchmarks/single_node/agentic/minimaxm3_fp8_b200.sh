#!/usr/bin/env bash
# The script of a row in configs/older-master.yaml. runners/launch_lab.sh starts it with the row's variables.
set -euo pipefail

PORT="${PORT:-8000}"
experts=()
if (( EP_SIZE > 1 )); then
    experts=(--enable-expert-parallel)
fi

vllm serve "$MODEL" \
    --port "$PORT" \
    --tensor-parallel-size "$TP" \
    --max-num-seqs "$((2 * CONC))" \
    --kv-cache-dtype fp8 \
    "${experts[@]}" \
    > server.log 2>&1 &

until curl --silent --fail "http://localhost:$PORT/health"; do
    sleep 5
done

aiperf profile \
    --scenario inferencex-agentx-mvp \
    --model "$MODEL" \
    --url "http://localhost:$PORT" \
    --concurrency "$CONC" \
    --benchmark-duration "$DURATION" \
    --artifact-dir "$RESULT_DIR"
