#!/usr/bin/env bash
# usage: benchmarks/measure_sample.sh NEW_ARCHIVE [OPTIONS OF `sweepscope run`]
#
# Measures the sample archive through the launcher, one job at a time. Use a quiet machine and a clean checkout,
# and replace data/ with the result.
set -euo pipefail

[[ $# -gt 0 && $1 != -* ]] || { sed -n '2s/^# //p' "$0" >&2; exit 2; }
[[ ! -e $1 ]] || { echo "$1 exists; name a new folder" >&2; exit 2; }
mkdir -p "$1"
archive=$(cd "$1" && pwd)
options=("${@:2}")
cd "$(dirname "$0")/.."
cp data/settings.toml "$archive"

# measure RUN TITLE VARIANT...
measure() {
    local variants=("${@:3}")
    recipes/cpu/run "${variants[@]/#/recipes/cpu/smollm2.yaml:override_}" \
        --run "$1" --title "$2" --max-jobs 1 --archive "$archive" "${options[@]}"
}

measure cpu-precisions "Continuous batching in three precisions" bf16 fp32 fp16
sweepscope promote cpu-precisions --archive "$archive"
measure cpu-bf16-rerun "The bf16 sweep again" bf16
sweepscope promote cpu-bf16-rerun --archive "$archive"
measure cpu-no-batching "bf16 with batching turned off" no_batching
options+=(--set 'cb-max-batch-tokens=2,8,64' --repeat 2)
measure cpu-tuning "Three batch sizes, twice each" short

# Every run has ended, so the journal has nothing more to tell.
rm -r "$archive/journal" "$archive/.scratch"
