algorithm: sac
default_for: [Pendulum-v1]
steps: 20000
settings:
  hidden_sizes: [128, 128]
  learning_rate: 1.0e-3
  batch_size: 128
  learning_starts: 1000
  train_freq: 2
