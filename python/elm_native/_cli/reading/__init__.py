"""Tables as people save them, read a chunk at a time. docs/command-line.md gives the rules."""
