"""The comparison of encodings, reductions and samplers."""
