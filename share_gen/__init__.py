"""From an S-box table to a masked circuit."""
