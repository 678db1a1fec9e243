"""What nodes say to each other, and the bytes that they say it in."""
