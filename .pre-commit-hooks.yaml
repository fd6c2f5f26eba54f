# Examples import the project and its torch, so the hooks run the docval of the active
# environment, not a copy in an environment of pre-commit's own.
# They take no file names: an edit to the library can break an example in any file, and the
# cache keeps the rest from running again.
- id: docval
  name: docval
  description: Run and check the examples in the docs.
  entry: docval check
  language: system
  types_or: [python, rst, markdown, toml]
  pass_filenames: false
  require_serial: true
- id: docval-fix
  name: docval fix
  description: Rewrite stale outputs and error messages in the docs.
  entry: docval fix
  language: system
  types_or: [python, rst, markdown, toml]
  pass_filenames: false
  require_serial: true
