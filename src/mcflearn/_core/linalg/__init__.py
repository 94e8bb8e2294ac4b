"""Blocks of rows: how they are stored, multiplied, summarised and added up."""
