"""Records how jobs stand, and watches them."""
