"""From the user's X to scaled blocks of rows."""
