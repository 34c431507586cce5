"""What takes a whole build or folder to know: builds, clusters, milestones, and whose a log is."""
