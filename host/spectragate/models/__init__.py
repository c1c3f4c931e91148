"""From responses to reflectance: reconstruction, correction, uncertainty, the model file."""
