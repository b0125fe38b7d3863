resources: [cart.yaml]
