"""Why the cluster did what it did: explanations of events, and rules over a snapshot."""
