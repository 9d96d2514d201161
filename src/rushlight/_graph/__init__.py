"""What runs more than one operator at a time."""
