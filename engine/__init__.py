"""What RocketMQ 4.9.8 does, as nodes on a virtual clock."""
