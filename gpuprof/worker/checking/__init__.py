"""From a case's outputs to its verdict."""
