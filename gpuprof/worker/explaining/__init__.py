"""Why a case is slow: its counts, and the experiments that they suggest."""
