"""Where traces come from, and where they are kept."""
