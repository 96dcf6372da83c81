"""The labelling page: a web server on loopback, and what it shows."""
