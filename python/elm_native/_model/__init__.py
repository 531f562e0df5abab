"""A Model, its report, and its probabilities and intervals."""
