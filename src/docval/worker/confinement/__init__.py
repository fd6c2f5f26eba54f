"""Keeps an example from the user's files, services and credentials.

`rules` decides each write and connection. `guard` asks it for Python code, through an audit hook,
and `supervisor` for C code and child processes, through seccomp. So every refusal is on record.
`landlock` has the kernel refuse whatever gets past both. `views` makes writes to a project private.
"""
