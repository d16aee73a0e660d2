"""Speed and size measurements. `make benchmark` runs them all."""
