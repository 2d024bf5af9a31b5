algorithm: drqn
default_for: [CartPole-v1]
steps: 19200
settings:
  hidden_sizes: [64]
  learning_rate: {start: 2.0e-3, end: 0}
  batch_size: 32
  buffer_size: 50000
  learning_starts: 1000
  train_freq: 64
  gradient_steps: 8
  n_step: 1
  target_update_interval: 128
  epsilon: {start: 1, end: 0.04, fraction: 0.16}
  lstm_size: 64
  sequence_length: 4
  gamma: 0.98
  normalize_observations: true
  reward_scale: 0.1
