"""The same plans, played by a web page."""
