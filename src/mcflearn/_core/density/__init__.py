"""A density of the training rows, and averages over what absent values could have been."""
