"""The one search: start, sample, polish, prove."""
