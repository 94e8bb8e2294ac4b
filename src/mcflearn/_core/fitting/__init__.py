"""From blocks of rows and a configuration to weights."""
