"""From a masked program to a round-based core."""
