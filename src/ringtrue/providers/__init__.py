"""One thin adapter for each model source, and the gateway that every call passes through."""
