"""Other tools' file formats, in and out."""
