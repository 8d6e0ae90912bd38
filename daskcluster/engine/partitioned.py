"""A reduction for keyed results that are too large to meet in one task."""

from collections.abc import Callable

from dask.task_spec import Task

from daskcluster.engine.blocks import FAN_IN, Blocks, add_up

# Given parts, a partition and the number of partitions, it merges the keys whose hash leaves that
# partition as its remainder. It also returns the size of the result.
type PartitionMerge[A] = Callable[[list[A], int, int], tuple[A, int]]


def reduce_partitioned[A](
    blocks: Blocks[A], sizes: list[int], merge: PartitionMerge[A], largest: int
) -> Blocks[A]:
    """Merge held `blocks` of these `sizes` into held partitions that share no key.

    Each round joins neighbouring groups of blocks, and splits their partitions as far as it takes
    to keep a task's share near `largest`. A task reads whole blocks, so large ones meet in smaller
    groups. No round has many more tasks than there were blocks.
    """
    partitions = 1
    while len(blocks) > partitions:
        span = partitions * max(2, round(FAN_IN * largest / max(largest, *sizes)))
        groups = [
            range(start, min(start + span, len(blocks))) for start in range(0, len(blocks), span)
        ]
        load = max(sum(sizes[index] for index in group) for group in groups) // partitions
        finer = partitions * min(FAN_IN, load // largest + 1)
        tasks = [
            Task(
                None,
                _merge_partition,
                merge,
                partition,
                finer,
                *(blocks.nodes[index] for index in group[partition % partitions :: partitions]),
            )
            for group in groups
            for partition in range(finer)
        ]
        merged = Blocks[tuple[A, list[int]]](tasks, client=blocks.client, label="merge_partition")
        blocks, sizes = merged.hold_and_reduce(add_up)
        partitions = finer
    return blocks


def _merge_partition[A](
    merge: PartitionMerge[A], partition: int, partitions: int, *parts: A
) -> tuple[A, list[int]]:
    merged, size = merge(list(parts), partition, partitions)
    return merged, [size]
