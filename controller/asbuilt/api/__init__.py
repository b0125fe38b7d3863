"""The Stack resource: its models, its CRD, and the reasons in its status."""
