"""From a masked program to a round-based core, and how to drive one."""
