"""The accelerator from its host's side: weight images, and a simulated board that runs them."""
