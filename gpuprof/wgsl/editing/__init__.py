"""What an editor asks of WGSL that may be half typed. Places are lines and columns in the user's own files."""
