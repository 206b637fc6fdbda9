"""The lexer, the tree, its parser and its printer. No other code knows the grammar."""
