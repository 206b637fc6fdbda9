"""The views of results. The selection in the results table drives them all."""
