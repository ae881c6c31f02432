"""The two ways that torchscrub itself can fail, as opposed to a script that it runs."""


class UserError(Exception):
    """A mistake that the user can mend. The CLI prints the message alone and exits with 2."""


class SandboxError(Exception):
    """A fault of ours while running a script. It must never become a verdict about torch."""


class StoppedError(Exception):
    """The sweep is ending, by its budget or by Ctrl-C."""
