"""Users' files: tables of predictions, arrays, and the bytes of any file."""
