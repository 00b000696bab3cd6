- id: sweepscope-check
  name: sweepscope check
  description: Check benchmark recipes, master configs and the changelog offline.
  entry: sweepscope check
  language: python
  # These words follow `pip install .`, and leave out the app's libraries.
  additional_dependencies: [--no-deps, --requirement=requirements-check.txt]
  # A change to one file can break another, so the whole tree is checked.
  args: [.]
  pass_filenames: false
  files: \.(ya?ml|sh)$
