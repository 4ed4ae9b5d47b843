"""Better answers from a language model without labelled data, and how far to trust them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ringtrue.api.public import *  # noqa: F403
else:
    # The public names load on first use, so that the command line starts quickly.
    def __getattr__(name: str) -> Any:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(name)
        return getattr(import_module("ringtrue.api.public"), name)

    def __dir__() -> list[str]:
        return __getattr__("__all__")
