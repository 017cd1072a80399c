"""The command: arguments in, reports out."""
