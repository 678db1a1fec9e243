"""The terminal app. Widgets draw snapshots, and act only by running commands."""
