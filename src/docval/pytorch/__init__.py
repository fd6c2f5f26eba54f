"""The only code that imports torch. It runs in workers and emits plain facts."""
