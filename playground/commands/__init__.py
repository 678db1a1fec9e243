"""One catalogue behind the command bar, keys, forms, palette, scripts and help."""
