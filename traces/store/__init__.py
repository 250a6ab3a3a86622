"""The trace store, which grows by whole batches and survives a power cut."""
