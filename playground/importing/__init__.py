"""Building a home from a real deployment, faults and all."""
