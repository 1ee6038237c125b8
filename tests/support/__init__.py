"""What the tests share: oracles, generators, samplers and real models."""
