"""TensorRT 10.3 to 11.x, without torch."""
