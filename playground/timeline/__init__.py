"""What was done in a playground, and going back over it."""
