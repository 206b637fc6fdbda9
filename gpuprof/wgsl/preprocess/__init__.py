"""Includes, macros, conditions and imports, into one `Source` with its map."""
