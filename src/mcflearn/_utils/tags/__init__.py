"""Several tags for one row: the forms that users give them in, and their link."""
