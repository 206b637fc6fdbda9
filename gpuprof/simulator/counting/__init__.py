"""What each line of a kernel does: its executions, arithmetic, and requests to memory."""
