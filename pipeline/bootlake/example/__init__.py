"""A generated month of CI builds, to try bootlake on."""
