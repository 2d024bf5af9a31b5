algorithm: sac
default_for: [Pendulum-v1]
steps: 12000
settings:
  hidden_sizes: [128, 128]
  learning_rate: 1.0e-3
  batch_size: 128
  learning_starts: 1000
