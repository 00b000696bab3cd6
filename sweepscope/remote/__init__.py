"""Results that live elsewhere: `workflow_runs.fetch_workflow_run` and `inferencex.fetch_published`."""
