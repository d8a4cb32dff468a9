"""Arrays in, a fitted model out. Saving and progress are callbacks."""
