"""The embedded engine: any causal model that transformers can load."""

import os

# torch's threads spin for milliseconds between operations. When another program wants a core, they
# spin against each other and a pass takes several times as long. torch reads this as it loads.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
