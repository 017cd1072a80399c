"""The objective: events in blocks, the pools, and Newton's method."""
