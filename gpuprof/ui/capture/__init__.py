"""The window in which a page or a program is captured."""
