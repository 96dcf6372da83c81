"""Ground truth: label images, and the classes file that says what their values mean."""
