"""The neural baseline: a network that reads a person's answers."""
