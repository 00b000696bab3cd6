"""What the GitHub Action runs: `python -m sweepscope.commands.action`."""
