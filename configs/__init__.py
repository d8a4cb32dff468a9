"""The shipped configs. `--config=NAME` finds NAME.py here."""
