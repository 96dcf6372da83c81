"""What a segmenter node does, as ordinary classes with no ROS in them."""
