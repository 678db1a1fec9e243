"""The terminal app. Widgets draw snapshots, and act only by running commands."""

import os

# Textual reads this when it is imported, and paints only at those moments. At its own 60, a key waits up to 30 ms.
os.environ.setdefault("TEXTUAL_FPS", "240")
