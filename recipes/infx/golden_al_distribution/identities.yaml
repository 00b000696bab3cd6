# Which runs take their acceptance length from which curve.
qwen3.5__mtp__native__default-default:
  select: {model_prefixes: [qwen3.5], method: mtp}
