"""What the host adapters are built from."""
