"""Turn kube-apiserver logs into Parquet tables and fleet-wide answers."""

from typing import TYPE_CHECKING

from bootlake.errors import BootlakeError

if TYPE_CHECKING:
    from bootlake.lake import Lake

__all__ = ["BootlakeError", "Lake"]


def __getattr__(name: str) -> object:
    # `bootlake --help` imports this package, and must not wait for polars.
    if name == "Lake":
        from bootlake.lake import Lake

        return Lake
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
