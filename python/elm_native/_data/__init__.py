"""X, y and weights from any container, as blocks of numbers."""
