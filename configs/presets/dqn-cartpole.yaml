# The values that rl-zoo3 tuned for SB3. Its target interval of 10 means a sync before each round, as 256 does.
algorithm: dqn
default_for: [CartPole-v1]
steps: 50000
settings:
  hidden_sizes: [256, 256]
  learning_rate: 2.3e-3
  batch_size: 64
  buffer_size: 100000
  learning_starts: 1000
  train_freq: 256
  gradient_steps: 128
  target_update_interval: 256
  epsilon: {start: 1, end: 0.04, fraction: 0.16}
