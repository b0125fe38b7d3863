"""Sends the messages that a Stack's job has put into its status."""
