"""The broker: one module for each family of requests."""
