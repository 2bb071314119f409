"""Building the encoding and the architecture that the settings describe."""
