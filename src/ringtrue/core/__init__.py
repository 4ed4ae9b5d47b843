"""The theory's objects and the protocols between layers. No framework and no I/O."""
