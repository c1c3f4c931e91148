"""Finding a chart of patches in a picture, and drawing what was found."""
