"""Messages to chat services, mail and webhooks, through Apprise."""
