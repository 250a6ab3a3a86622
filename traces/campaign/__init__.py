"""What a campaign varies and records, and what it asks of a target."""
