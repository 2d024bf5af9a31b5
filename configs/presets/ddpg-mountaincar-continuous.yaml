# Only noise that persists for many steps ever reaches the flag.
algorithm: ddpg
default_for: [MountainCarContinuous-v0]
steps: 40000
settings:
  hidden_sizes: [64, 64]
  batch_size: 128
  learning_starts: 200
  train_freq: 4
  normalize_observations: true
  exploration: ornstein-uhlenbeck
  noise_std: 0.2
  noise_theta: 0.02
