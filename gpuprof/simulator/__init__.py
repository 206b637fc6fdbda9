"""Plays a plan on the CPU, with one numpy lane for each invocation."""
