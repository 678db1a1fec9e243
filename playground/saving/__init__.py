"""Saves: the file, the folder of them, and putting one in the place of the present."""
