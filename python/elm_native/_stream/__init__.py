"""The parts of a Trainer. Each change makes a new state, so a failed one leaves no trace."""
