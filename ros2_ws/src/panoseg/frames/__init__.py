"""Camera frames, from messages, files and videos, as uint8 RGB."""
