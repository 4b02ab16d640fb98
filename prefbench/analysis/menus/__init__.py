"""Which few items to offer."""
