# rl-zoo3 2.9's values for DQN on Atari. Not followed: gradients are not clipped, and updates start after 50,000
# steps, not 100,000, which is all that the buffer holds.
algorithm: double-dqn
default_for: [Atari]
steps: 10000000
settings:
  hidden_sizes: []
  buffer_size: 100000
  learning_starts: 50000
  learning_rate: 1.0e-4
  target_update_interval: 1000
  epsilon: {start: 1, end: 0.01, fraction: 0.1}
