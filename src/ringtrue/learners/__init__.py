"""Learning systems: the theory's σ."""
