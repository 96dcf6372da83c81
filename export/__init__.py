"""From a torch model to a bundle."""
