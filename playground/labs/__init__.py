"""Labs: lessons that are played against the live cluster. A lab is data; docs/workshop.md describes it."""
