"""Teachers' building blocks: a foundation model's features, and linear probes on them."""
