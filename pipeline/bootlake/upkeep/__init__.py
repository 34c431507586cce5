"""Changes to stored runs that need no raw log."""
