"""What the parts are made from: blocks, names, scales, notation and the sampler's program."""
