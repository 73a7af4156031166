"""The update rule, the loop around it, and the search over it."""
