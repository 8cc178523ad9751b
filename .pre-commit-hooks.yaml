# The rules compare files with each other, so each hook checks the whole project.
- id: lanes-lint
  name: lanes lint
  description: Check lane boundaries and helper placement
  entry: lanes lint
  language: python
  pass_filenames: false
  always_run: true
