"""How to run it: a case in, a plan out, and no GPU."""
