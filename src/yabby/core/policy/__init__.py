"""The gate, and the rules by which it and the file checks decide."""
