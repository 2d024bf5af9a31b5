# PFRL's examples/atari/reproduction/iqn. Not followed: the buffer is a tenth of the size, to fit in memory; the
# budget is a fifth, and evaluation is greedy.
algorithm: iqn
default_for: [Atari]
steps: 10000000
settings:
  image_features: null
  hidden_sizes: [512]
  buffer_size: 100000
  learning_starts: 50000
  optimizer_eps: 3.125e-4
  epsilon: {start: 1, end: 0.01, steps: 1000000}
