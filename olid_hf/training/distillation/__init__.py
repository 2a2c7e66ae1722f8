"""Teaching a small network what larger ones know."""
