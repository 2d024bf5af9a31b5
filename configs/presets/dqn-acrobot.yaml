algorithm: dqn
default_for: [Acrobot-v1]
steps: 60000
settings:
  hidden_sizes: [128, 128]
  learning_rate: {start: 1.0e-3, end: 0}
  batch_size: 128
  buffer_size: 50000
  learning_starts: 1000
  n_step: 3
  target_update_interval: 256
  epsilon: {start: 1, end: 0.1, fraction: 0.12}
