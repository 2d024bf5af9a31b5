# PFRL's examples/atari/train_categorical_dqn_ale.py. Not followed: the buffer is a tenth of the size, to fit in
# memory, and evaluation is greedy.
algorithm: c51
default_for: [Atari]
steps: 10000000
settings:
  hidden_sizes: []
  buffer_size: 100000
  learning_starts: 50000
  learning_rate: 2.5e-4
  optimizer_eps: 3.125e-4
  epsilon: {start: 1, end: 0.1, steps: 1000000}
