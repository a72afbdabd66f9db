"""The two ways in which something does not happen: it is refused, or it fails."""

from typing import Literal

Origin = Literal["infra", "model", "policy", "code"]


class Refusal(Exception):
    """A request that is turned down before any write. `code` is stable; `detail` is for people."""

    def __init__(self, code: str, detail: str, **extra: str) -> None:
        super().__init__(detail)
        self.code, self.detail, self.extra = code, detail, extra


class Failure(Exception):
    """Work that was tried and did not succeed. The message says why, and what to do next."""

    def __init__(self, origin: Origin, message: str) -> None:
        super().__init__(message)
        self.origin, self.message = origin, message

    def __reduce__(self) -> tuple[object, ...]:
        """The default calls `__init__` with `args`, which are not its parameters."""
        return Exception.__new__, (type(self), *self.args), vars(self)


class SetupFailure(Failure):
    """A failure that only a change of settings mends. The message names the setting."""

    def __init__(self, message: str) -> None:
        super().__init__("infra", message)


def own_fault(error: Exception) -> Failure:
    return Failure("code", f"handrail itself failed: {error!r:.500}. Please report this.")
