"""The search for a variant's fastest params."""
