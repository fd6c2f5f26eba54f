"""From claims and observations to findings. Nothing here starts a process or imports torch."""
