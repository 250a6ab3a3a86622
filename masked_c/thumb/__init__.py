"""The Thumb back end: from a graph of word operations to instructions that keep shares apart."""
