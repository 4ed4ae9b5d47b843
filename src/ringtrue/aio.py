"""The verbs for async code: `await ringtrue.aio.label(...)`."""

from ringtrue.api.calibrate import calibrate_check as calibrate
from ringtrue.api.chain import run_chain
from ringtrue.api.debate import debate
from ringtrue.api.doctor import doctor
from ringtrue.api.label import label
from ringtrue.api.runs import resume
from ringtrue.api.solve import solve

__all__ = ["calibrate", "debate", "doctor", "label", "resume", "run_chain", "solve"]
