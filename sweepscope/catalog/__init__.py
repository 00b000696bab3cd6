"""Facts about the world: models, hardware, images, scenarios and their names."""
