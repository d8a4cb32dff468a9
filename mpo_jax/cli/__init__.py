"""Flags, messages and progress bars: the only code that prints or exits."""
