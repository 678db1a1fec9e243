"""The commands, a module for each family. Every module here is loaded into the catalogue."""
