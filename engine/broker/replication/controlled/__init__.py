"""A broker under a controller (enableControllerMode)."""
