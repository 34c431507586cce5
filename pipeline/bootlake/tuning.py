"""Settings for a process that is all ours. A program that uses `Lake` keeps its own."""

import atexit
import gc
import os


def tune_process() -> None:
    """Call this before polars, pyarrow or numpy is imported."""
    gc.set_threshold(1_000_000)  # an ingest makes many small objects, and hardly any cycles
    atexit.register(gc.freeze)  # or the last collection walks them all
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy starts them, and none is used
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # each core has a process of its own
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1")  # polars' threads share freed memory
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own pool holds on to 30 MB
