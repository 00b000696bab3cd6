# Draft length to acceptance length. These values show the format and were not measured.
qwen3.5:
  thinking_on:
    1: 1.9
    2: 2.6
    3: 3.1
