"""Row blocks, map and tree-reduce, sampling, and the choice of scheduler."""
