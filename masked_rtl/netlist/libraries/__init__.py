"""Cell libraries: what each cell computes, and its area."""
