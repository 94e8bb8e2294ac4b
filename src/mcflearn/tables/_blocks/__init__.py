"""The feature blocks of a table: each turns one kind of column into features."""
