"""The verbs for async code: `await ringtrue.aio.label(...)`."""

from ringtrue.api.label import label
from ringtrue.api.runs import resume

__all__ = ["label", "resume"]
