# The values that rl-zoo3 tuned for SB3, with a target interval that is a multiple of train_freq.
algorithm: dqn
default_for: [MountainCar-v0]
steps: 120000
settings:
  hidden_sizes: [256, 256]
  learning_rate: 4.0e-3
  batch_size: 128
  buffer_size: 10000
  learning_starts: 1000
  gamma: 0.98
  train_freq: 16
  gradient_steps: 8
  target_update_interval: 608
  epsilon: {start: 1, end: 0.07, fraction: 0.2}
