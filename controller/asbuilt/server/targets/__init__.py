"""One cluster: its accounts, its discovery and its watches."""
