"""Teaching with a person's clicks: their files, the probe that they fit, and the points worth asking about."""
