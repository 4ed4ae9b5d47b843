"""The verbs for async code: `await ringtrue.aio.label(...)`."""

from ringtrue.api.doctor import doctor
from ringtrue.api.label import label
from ringtrue.api.runs import resume
from ringtrue.api.solve import solve

__all__ = ["doctor", "label", "resume", "solve"]
