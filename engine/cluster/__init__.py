"""A home folder brought to life, and snapshots of it."""
