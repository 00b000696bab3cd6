# Goes under every agentic fragment. The client is InferenceX's: copy it into your checkout, or name your own.
benchmark: {type: custom, command: bash /infmax-workspace/benchmarks/srt_agentic.sh}
