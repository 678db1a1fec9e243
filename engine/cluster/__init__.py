"""The running nodes of one home, and snapshots of them."""
