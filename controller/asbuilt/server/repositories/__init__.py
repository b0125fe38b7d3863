"""The mirror and the forge of each repository, and polling them."""
