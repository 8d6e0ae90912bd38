"""Turns a tile of dot products into sums of Euclidean distances."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.jit import kernel


@kernel
def add_distances(
    squares: NDArray[Any],
    query_floors: NDArray[Any],
    scale: float,
    queries: NDArray[Any],
    references: NDArray[Any],
    groups: NDArray[np.int32],
    weights: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    """Add each reference's weighted distance from each query to `sums[its group, query]`.

    `squares` (references x queries, of distances over `scale`) came from dot products, which
    cancel for near pairs. Those not above the query's floor are measured again, directly.
    """
    for reference in range(len(groups)):
        row, totals, weight = squares[reference], sums[groups[reference]], weights[reference]
        near = 0
        for query in range(len(row)):
            trusted = row[query] > query_floors[query]
            near += not trusted
            totals[query] += weight * scale * np.sqrt(row[query]) if trusted else 0.0
        query = 0
        while near:
            if not row[query] > query_floors[query]:
                square = 0.0
                for column in range(queries.shape[1]):
                    gap = np.float64(queries[query, column] - references[reference, column])
                    square += gap * gap
                totals[query] += weight * np.sqrt(square)
                near -= 1
            query += 1
