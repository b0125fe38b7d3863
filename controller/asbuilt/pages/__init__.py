"""HTML: the look that all pages share, and the page of a plan."""
