"""Statistics, verdicts and plots over batches of traces."""
