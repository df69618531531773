"""What the backends for Stan programs share, whichever engine runs them."""
