"""What a tree means: names, types, constants, layout, accesses and uniformity."""
