"""What nodes run on: a virtual clock, a network and an event log."""
