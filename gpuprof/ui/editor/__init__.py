"""The code editor, and the panel around it."""
