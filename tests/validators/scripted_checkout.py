"""A checkout whose rows start their server from a shell script."""

import pytest

SCRIPT = "benchmarks/single_node/fixed_seq_len/gptoss_fp4_h200.sh"
LAUNCHER = "runners/launch_h200-lab.sh"
MASTER = "configs/master.yaml"
FILES = {
    MASTER: """\
gptoss-fp4-h200-vllm:
  image: vllm/vllm-openai:v0.21.0
  model: openai/gpt-oss-120b
  model-prefix: gptoss
  runner: h200-lab
  precision: fp4
  framework: vllm
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - {tp: 2, conc-list: [4, 16, 64]}
      - {tp: 4, ep: 4, conc-list: [128]}
""",
    "configs/runners.yaml": "labels:\n  h200-lab: [h200-lab_00]\n",
    LAUNCHER: """\
export PORT=8000
srun --container-image="$IMAGE" --container-mounts="$GITHUB_WORKSPACE:/workspace" --container-workdir=/workspace \\
    bash "benchmarks/single_node/${SCENARIO_SUBDIR}${EXP_NAME%%_*}_${PRECISION}_h200.sh"
""",
    "benchmarks/lib.sh": """\
need() { for name in "$@"; do [[ -n "${!name:-}" ]] || exit 1; done; }
run_benchmark_serving() {
    [[ $1 == --* ]] || { echo "Unknown parameter: $1"; return 1; }
    python3 utils/benchmark_serving.py --save-result "$@"
}
""",
    SCRIPT: """\
source "$(dirname "$0")/../../lib.sh"
need MODEL TP
more=()
if [ "$EP_SIZE" -gt 1 ]; then more+=(--enable-expert-parallel); fi
vllm serve "$MODEL" --port "$PORT" \\
    -tp "$TP" \\
    --max-model-len "$MAX_MODEL_LEN" \\
    --max-cudagraph-capture-size 128 \\
    "${more[@]}" $EXTRA_FLAGS > server.log 2>&1 &
run_benchmark_serving --model "$MODEL" --backend vllm --random-input-len "$ISL" --random-output-len "$OSL" \\
    --port "$PORT" --random-range-ratio "$RANDOM_RANGE_RATIO" --max-concurrency "$CONC"
""",
    "perf-changelog.yaml": "- config-keys: [gptoss-fp4-h200-vllm]\n  description: [First.]\n  pr-link: https://x.org/pull/1\n",
}


@pytest.fixture
def scripted(tree):
    for name, text in FILES.items():
        tree.write(name, text)
    return tree
