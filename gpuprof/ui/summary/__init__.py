"""What a run opens on: is it right, how fast, how near its limit, and what to try next."""
