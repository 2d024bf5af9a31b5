# rl-zoo3 2.9's values for Atari. Not followed: the buffer is a tenth of the size, to fit in memory.
algorithm: qrdqn
default_for: [Atari]
steps: 10000000
settings:
  hidden_sizes: []
  buffer_size: 100000
  learning_starts: 50000
  epsilon: {start: 1, end: 0.01, fraction: 0.025}
