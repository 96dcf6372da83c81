"""On-board panorama and power-line segmentation."""
