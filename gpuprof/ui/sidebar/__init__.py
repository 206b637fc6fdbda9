"""The parts of the panel of choices."""
