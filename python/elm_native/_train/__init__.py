"""From rows to a Model: the options, the held-out rows, the automatic choices and the driver."""
