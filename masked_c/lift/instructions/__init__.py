"""What each Thumb instruction computes, and which places of the core it passes."""
