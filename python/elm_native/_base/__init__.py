"""The extension, and what every part needs: checks, limits, threads, seeds and progress."""
