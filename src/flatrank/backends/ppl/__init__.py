"""What the backends for probabilistic programming libraries (PPLs) in Python share."""
