"""Planning the automatic layer. `_base/rules.py` holds its thresholds."""
