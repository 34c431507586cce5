"""`python -m bootlake`."""

from bootlake.cli import main

main()
