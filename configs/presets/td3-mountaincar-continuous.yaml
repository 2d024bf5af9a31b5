# Only noise that persists for many steps ever reaches the flag.
algorithm: td3
default_for: [MountainCarContinuous-v0]
steps: 40000
settings:
  hidden_sizes: [64, 64]
  learning_rate: 3.0e-4
  batch_size: 128
  learning_starts: 200
  train_freq: 8
  tau: 0.05
  normalize_observations: true
  reward_scale: 0.1
  exploration: ornstein-uhlenbeck
  noise_std: 0.15
  noise_theta: 0.02
