"""The mathematics of verifier-gated chains, as pure functions."""
