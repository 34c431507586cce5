"""What the logs of Kubernetes programs share: headers, JSON, pairs, dates and templates."""
