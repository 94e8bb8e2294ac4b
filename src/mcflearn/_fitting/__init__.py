"""From blocks of rows to a finished model, and the search over models."""
