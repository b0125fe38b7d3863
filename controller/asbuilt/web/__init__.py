"""`asbuilt ui`: the fleet, a stack and an instance, as live pages."""
