"""A running page or program in; a ranked table, a timeline and kernel folders out."""
