"""The one primitive: an ordered sequence of blocks, with map and a fixed reduction tree."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter, methodcaller
from typing import Any, cast
from uuid import uuid4

from dask.task_spec import DataNode, Task, TaskRef

from daskcluster.engine.alignment import realigned
from daskcluster.engine.execute import (
    Graph,
    Key,
    active_client,
    call_in_task,
    fetch_from_cluster,
    run_on_cluster,
    run_on_threads,
    run_side_by_side,
)
from daskcluster.engine.shared import SHARED, sent_ahead
from daskcluster.engine.watch import Client

FAN_IN = 8  # Fixed, so that sums round the same way on any number of workers.


def _unique_name(label: str) -> str:
    return f"{label.strip('_<>')}-{uuid4().hex}"


def _apply(function: Callable[..., Any], shared: Sequence[Any], *blocks: Any) -> Any:
    return function(*map(realigned, blocks), *shared)


def _merge_all[A](merge: Callable[[list[A]], A], *parts: A) -> A:
    return merge(list(map(realigned, parts)))


@dataclass(frozen=True)
class _Parcel:
    """Items about to be parted. Dask cannot see their size here, so it does not spill them yet."""

    items: tuple[Any, ...]

    def item(self, position: int) -> Any:
        return self.items[position]


@dataclass(frozen=True)
class Blocks[T]:
    """Blocks of any type, in order. They are recipes until `hold`, `gather` or `reduce`.

    A chain of `map` calls runs as one task per block, and runs again at each use unless held.
    Functions must be pure and leave their arguments unchanged: Dask may run them twice.
    """

    nodes: Sequence[Any]  # A Dask task, datum or reference for each block.
    graph: Graph = field(default_factory=dict)  # What the nodes refer to.
    client: Client | None = None  # None means this process's threads.
    label: str = "block"

    @staticmethod
    def of[A](values: Iterable[A], client: Client | None = None) -> Blocks[A]:
        """Wrap values in memory. With a `client` they travel in the graph, so keep them small."""
        return Blocks([DataNode(None, value) for value in values], client=client)

    @staticmethod
    def or_nones[A](blocks: Blocks[A] | None, count: int) -> Blocks[A | None]:
        """Return `blocks`, or without them `count` blocks of None, to pair with other blocks."""
        return cast(Blocks[A | None], blocks or Blocks.of([None] * count))

    @staticmethod
    def from_dask(collection: Any) -> Blocks[Any]:
        """Wrap the chunks of a Dask collection that is cut by rows alone."""
        chunks = collection.to_delayed()
        chunks = list(chunks.ravel() if hasattr(chunks, "ravel") else chunks)
        graph = dict(chunks[0].__dask_graph__())
        return Blocks([TaskRef(chunk.key) for chunk in chunks], graph, active_client())

    def to_dask(self, sizes: Sequence[float], meta: Any) -> Any:
        """Return a lazy Dask array. `meta` has no rows; `sizes` may be NaN where unknown."""
        import dask.array

        name = _unique_name(self.label)
        keys = [(name, index, *[0] * (meta.ndim - 1)) for index in range(len(self))]
        chunks = (tuple(sizes), *[(width,) for width in meta.shape[1:]])
        return dask.array.Array(self._graph_with(keys), name, chunks, meta=meta)

    def __len__(self) -> int:
        return len(self.nodes)

    def take(self, indices: Iterable[int]) -> Blocks[T]:
        """Return only the blocks at `indices`."""
        return Blocks([self.nodes[index] for index in indices], self.graph, self.client, self.label)

    def replacing(self, indices: Iterable[int], others: Blocks[T]) -> Blocks[T]:
        """Return these blocks with `others` in place of those at `indices`."""
        new = dict(zip(indices, others.nodes, strict=True))
        nodes = [new.get(index, node) for index, node in enumerate(self.nodes)]
        return Blocks(nodes, self.graph | others.graph, self.client, self.label)

    def map[A](self, function: Callable[..., A], *arguments: Any) -> Blocks[A]:
        """Return `function(block, *arguments)` for each block.

        Leading arguments that are `Blocks` are paired with these, block by block. The rest are
        shared: they are one node of the graph, so they travel once per worker.
        """
        paired: list[Blocks[Any]] = [self]
        while arguments and isinstance(arguments[0], Blocks):
            paired.append(arguments[0])
            arguments = arguments[1:]
        if any(isinstance(argument, Blocks) for argument in arguments):
            raise TypeError("Blocks must come before the shared arguments")
        graph = {key: node for blocks in paired for key, node in blocks.graph.items()}
        client = next((blocks.client for blocks in paired if blocks.client), None)
        shared = DataNode(None, arguments)
        if arguments and len(self) > 1:
            key = _unique_name(SHARED)
            graph[key], shared = DataNode(key, arguments), TaskRef(key)
        nodes = [
            Task(None, _apply, function, shared, *row)
            for row in zip(*(blocks.nodes for blocks in paired), strict=True)
        ]
        return Blocks(nodes, graph, client, getattr(function, "__name__", self.label))

    def hold(self) -> Blocks[T]:
        """Compute the blocks now and keep them where they were made."""
        keys = self._keys()
        return self._held(self._run(self._graph_with(keys), keys, keys))

    def gather(self) -> list[T]:
        """Compute the blocks and bring them all to this process."""
        keys = self._keys()
        return self._fetch(self._run(self._graph_with(keys), keys, keys))

    def reduce[A](self: Blocks[A], merge: Callable[[list[A]], A], fan_in: int = FAN_IN) -> A:
        """Merge the blocks, in order, by a tree. `merge` takes a list of neighbouring results."""
        keys = self._keys()
        graph = self._graph_with(keys)
        root = _add_tree(graph, keys, merge, fan_in)
        total: A = self._fetch(self._run(graph, [root], keys))[0]
        return total

    def hold_and_reduce[A, B](
        self: Blocks[tuple[A, B]], merge: Callable[[list[B]], B], whole: bool = False
    ) -> tuple[Blocks[A], B]:
        """In one pass over blocks that are pairs, hold each first item and merge the seconds.

        With `whole`, a cluster keeps the seconds too, and runs a third fewer tasks.
        """
        if not (whole and self.client):
            (held,), total = self.hold_items_and_reduce(1, merge)
            return held, total
        keys = self._keys()
        graph = self._graph_with(keys)
        root = _add_tree(graph, self._add_items(graph, keys, itemgetter(1)), merge, FAN_IN)
        *pairs, root = self._run(graph, [*keys, root], keys)
        return self._held(pairs).map(itemgetter(0)), self._fetch([root])[0]

    def hold_items_and_reduce[B](
        self: Blocks[tuple[Any, ...]], count: int, merge: Callable[[list[B]], B]
    ) -> tuple[list[Blocks[Any]], B]:
        """In one pass over tuples, hold each of the first `count` items and merge the next.

        Items are held apart, so that using a small one does not fetch a large one from disk.
        """
        if not self.client:  # A task for each item would cost a short pass a third of its time.
            kept: list[Any] = [None] * len(self)
            total: B = self.map(_set_aside, Blocks.of(range(len(self))), kept).reduce(merge)
            return [Blocks.of(row[position] for row in kept) for position in range(count)], total
        keys = self._keys()
        graph = self.map(_Parcel)._graph_with(keys)
        items = [self._add_items(graph, keys, methodcaller("item", at)) for at in range(count + 1)]
        root = _add_tree(graph, items.pop(), merge, FAN_IN)
        *results, total = self._run(graph, [*chain(*items), root], keys)
        starts = range(0, len(results), len(self))
        held = [self._held(results[start : start + len(self)]) for start in starts]
        return held, self._fetch([total])[0]

    def _add_items(self, graph: Graph, keys: list[Key], pick: Callable[[Any], Any]) -> list[Key]:
        # Dask times tasks by name. Knowing that these are instant, it leaves them in place.
        items = self._keys("item")
        for whole, key in zip(keys, items, strict=True):
            graph[key] = Task(key, pick, TaskRef(whole))
        return items

    def _keys(self, label: str = "") -> list[Key]:
        name = _unique_name(label or self.label)
        return [(name, index) for index in range(len(self))]

    def _graph_with(self, keys: Sequence[Any]) -> Graph:
        tasks = {
            key: Task(key, call_in_task, _evaluated, node)
            if not isinstance(node, Task)
            else Task(key, call_in_task, node.func, *node.args)
            for key, node in zip(keys, self.nodes, strict=True)
        }
        return {**self.graph, **tasks}

    def _run(self, graph: Graph, wanted: list[Key], blocks: list[Key]) -> list[Any]:
        if self.client:
            with sent_ahead(self.client, graph) as tasks:
                return run_on_cluster(self.client, tasks, wanted, blocks)
        merges = len(graph) - len(self.graph) - len(blocks)
        if merges <= 1 and all(isinstance(node, DataNode) for node in self.graph.values()):
            return run_side_by_side(graph, wanted, blocks)
        return run_on_threads(graph, wanted, blocks)

    def _held(self, results: list[Any]) -> Blocks[Any]:
        return Blocks(results, client=self.client) if self.client else Blocks.of(results)

    def _fetch(self, results: list[Any]) -> list[Any]:
        if not self.client:
            return results
        return list(map(realigned, fetch_from_cluster(self.client, results)))


def _set_aside(items: tuple[Any, ...], index: int, kept: list[Any]) -> Any:
    kept[index] = items[:-1]
    return items[-1]


def _evaluated[A](value: A) -> A:
    return value


def _add_tree[A](graph: Graph, keys: list[Key], merge: Callable[[list[A]], A], fan_in: int) -> Key:
    """Add the tasks that merge `keys` to `graph`, and return the last one's key."""
    while len(keys) > 1:
        name = _unique_name("merge")
        groups = [keys[start : start + fan_in] for start in range(0, len(keys), fan_in)]
        keys = [(name, index) for index in range(len(groups))]
        for key, group in zip(keys, groups, strict=True):
            graph[key] = Task(key, call_in_task, _merge_all, merge, *map(TaskRef, group))
    return keys[0]


def add_up(parts: list[Any]) -> Any:
    """A merge that adds numbers, arrays or lists, or tuples of them item by item."""
    first = parts[0]
    if not isinstance(first, tuple):
        return sum(parts[1:], first)
    totals = [add_up(list(items)) for items in zip(*parts, strict=True)]
    return getattr(first, "_make", tuple)(totals)  # A named tuple keeps its type.
