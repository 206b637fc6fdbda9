"""What to run: the model, the manifest, expressions, inputs and references."""
