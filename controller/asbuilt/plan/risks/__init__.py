"""What a reviewer must not miss. Each risk is computed from the plan's values, as a warning."""
