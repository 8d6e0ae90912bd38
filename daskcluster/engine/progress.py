"""How long work tells whoever is watching that blocks are done."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

type BlockCounter = Callable[[int, int], None]  # Blocks done and in all, for the current pass.

block_counter: ContextVar[BlockCounter | None] = ContextVar("block_counter", default=None)


@contextmanager
def counting_blocks(counter: BlockCounter | None) -> Iterator[None]:
    """Report every pass that starts inside the `with` to `counter`."""
    token = block_counter.set(counter)
    try:
        yield
    finally:
        block_counter.reset(token)
