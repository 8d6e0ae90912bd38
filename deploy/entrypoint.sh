#!/bin/sh
# numba ignores a cache that it cannot write to, so the container works on a copy.
set -eu
export NUMBA_CACHE_DIR="${TMPDIR:-/tmp}/kernels"
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/kernels/." "$NUMBA_CACHE_DIR"
exec "$@"
