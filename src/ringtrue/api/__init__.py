"""The verbs. Each wires the layers below into one run."""
