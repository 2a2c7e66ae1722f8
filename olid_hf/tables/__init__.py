"""Users' files: reading them, labelling their rows, and writing them out."""
