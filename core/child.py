"""One of Enginesmith's own modules as a child process."""

from collections.abc import Callable

from core.runner.process import ChildDied, Process, module_command

__all__ = ["Child", "ChildDied"]


class Child(Process):
    def __init__(self, python: str, module: str, on_output: Callable[[str], None], own_group: bool = False) -> None:
        super().__init__(module_command(python, module), on_output, own_group)
