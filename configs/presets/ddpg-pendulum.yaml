algorithm: ddpg
default_for: [Pendulum-v1]
steps: 20000
settings:
  hidden_sizes: [128, 128]
  gamma: 0.98
  batch_size: 128
  learning_starts: 4000
  train_freq: 2
  exploration: gaussian
