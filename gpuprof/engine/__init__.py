"""The engine thread: it decides what to run, and supervises the workers that run it."""
