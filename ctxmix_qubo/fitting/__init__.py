"""The verbs: `fit`, `relax`, `formulate` and `frontier`."""
