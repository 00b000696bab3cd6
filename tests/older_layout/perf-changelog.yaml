- config-keys:
    - qwen3.5-fp8-b200-sglang-disagg
    - dsr1-fp4-b200-*
  description:
    - "First sweeps of the fixed-length scenarios."
  pr-link: https://example.org/benchmarks/pull/1

- config-keys:
    - qwen3.5-fp8-b200-sglang-agentic-mtp
    - minimaxm3-fp8-b200-vllm-agentic
  scenario-type:
    - agentic-coding
  description:
    - "Add agentic trace replay."
  pr-link: https://example.org/benchmarks/pull/2

- config-keys:
    - gptoss-fp4-mi355x-*
  description:
    - "Add ATOM on MI355X."
  pr-link: https://example.org/benchmarks/pull/3
