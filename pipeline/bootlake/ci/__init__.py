"""What Prow and Zuul say of a build."""
