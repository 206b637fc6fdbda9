"""The exported page."""
