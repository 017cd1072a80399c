"""The verbs, and what "auto" means."""
