"""broker.conf and plain_acl.yml, read as RocketMQ reads them."""
