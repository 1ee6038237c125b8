"""Making masks and applying them to logits, on the CPU and on other devices."""
