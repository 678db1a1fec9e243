"""The controller of RocketMQ 5, which says who the master of each brokerName is."""
