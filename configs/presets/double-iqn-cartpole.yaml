algorithm: double-iqn
default_for: [CartPole-v1]
steps: 19200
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
  epsilon: {start: 1, end: 0.04, fraction: 0.16}
  quantiles: 8
  target_quantiles: 8
  acting_quantiles: 16
  cosines: 16
