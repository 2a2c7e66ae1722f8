"""The error that a user can act on."""


class OlidError(ValueError):
    """Bad input or a missing resource. The message names the cause and the fix."""
