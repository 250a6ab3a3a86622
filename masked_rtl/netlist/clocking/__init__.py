"""Clock gates, latches and both edges, rewritten as plain flip-flops on one clock."""
