"""Raw frames outside the loop: pictures, saved frames, maps, and those of failed parts."""
