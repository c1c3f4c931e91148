"""The file formats of spreadsheets and spectrophotometers."""
