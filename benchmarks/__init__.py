"""Speed, memory and error rates, measured on generated fleets. Run them with `make bench-all`."""
