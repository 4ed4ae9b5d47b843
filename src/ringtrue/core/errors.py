"""Every error that ringtrue raises on purpose. A message names the cause and the fix."""

from ringtrue.core.calls import Reply
from ringtrue.core.model import Ability


class RingtrueError(Exception):
    """A failure that has been explained: the CLI prints it without a traceback."""

    exit_status = 1


class InputError(RingtrueError, ValueError):
    """Bad input or settings, a wrong key and an unknown model among them."""

    exit_status = 2


class Unsupported(InputError):
    """The model lacks an ability that a request needs. `Model.abilities` no longer lists it."""

    def __init__(self, message: str, ability: Ability, reply: Reply | None = None) -> None:
        super().__init__(message)
        self.ability = ability
        self.reply = reply
        """What a service that ignored the setting sent instead. It is paid for, so it is logged."""


class Stopped(RingtrueError):
    """The run cannot go on now but can be resumed: a limit, exhausted quota or an outage."""

    exit_status = 3


class TransientError(RingtrueError):
    """A call failed in a way that may pass. The gateway retries it."""

    def __init__(
        self, message: str, *, retry_after: float | None = None, throttled: bool = False
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Seconds that the service asked us to wait."""
        self.throttled = throttled
        """The service is rate-limiting or overloaded, so fewer calls should run at once."""


class EmptyReply(TransientError):
    """The service answered with nothing. The gateway asks again, then settles for `reply`."""

    def __init__(self, reply: Reply) -> None:
        super().__init__("the reply was empty")
        self.reply = reply
