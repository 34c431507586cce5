"""Settings for a process that is all ours. A program that uses `Lake` keeps its own."""

import atexit
import gc
import os


def tune_process() -> None:
    """Call this before polars, pyarrow or numpy is imported."""
    # An ingest makes many small objects, and hardly any cycles. These save 5% of its CPU time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # Each core has a process of its own, so none needs a thread for every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # to clear them takes 3% of `show`
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")  # likewise in yaml-rs, with 10 MB a process
    # polars' threads share freed memory (5% of the peak), and keep it for the next batch (4% of
    # CPU time).
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,dirty_decay_ms:5000")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own adds 19% to the peak
