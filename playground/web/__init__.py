"""The classroom: the app in a browser, with a playground for each visitor."""
