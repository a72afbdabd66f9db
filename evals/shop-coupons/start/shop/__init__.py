"""A small shop. All money is in whole cents."""
