"""All that is stored, in files and in pickles. docs/file-format.md describes it."""
