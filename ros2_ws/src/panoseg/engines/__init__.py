"""Three runtimes behind one protocol: a uint8 image in, a uint8 mask and confidence out."""
