"""The ways in which a kubeconfig's user proves who it is."""
