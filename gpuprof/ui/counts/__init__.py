"""The simulator's counts, as tables and pictures, and their tie to the lines in the editor."""
