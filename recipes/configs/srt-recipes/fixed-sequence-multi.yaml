# Goes under every multi-node fixed-length fragment. The client is InferenceX's: copy it into your checkout, or name your own.
benchmark: {type: custom, command: bash /infmax-workspace/benchmarks/multi_node/srt_fixed_sequence.sh}
