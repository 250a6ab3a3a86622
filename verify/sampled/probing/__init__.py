"""The statistical probing test: it can find a leak, and never proves that there is none."""
