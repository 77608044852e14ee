"""Sessions and their turns, and the small services through which features take part in them."""
