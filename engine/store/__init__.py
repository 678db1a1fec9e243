"""A broker's files: commitlog, consume queues, JSON tables and the index."""
