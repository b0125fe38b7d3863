"""Helm charts: fetching them, and rendering them as Helm would."""
