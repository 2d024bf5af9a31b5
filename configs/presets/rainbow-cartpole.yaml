# Discounted returns on CartPole lie between 0 and 1 / (1 - gamma) = 100.
algorithm: rainbow
default_for: [CartPole-v1]
steps: 12800
settings:
  hidden_sizes: [128, 128]
  learning_rate: {start: 2.0e-3, end: 0}
  batch_size: 64
  buffer_size: 50000
  learning_starts: 1000
  train_freq: 64
  gradient_steps: 8
  n_step: 3
  target_update_interval: 128
  value_min: 0
  value_max: 100
