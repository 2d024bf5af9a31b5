# rl-zoo3 2.9's values for HalfCheetahBulletEnv-v0. Not followed: state-dependent exploration, which only SB3 has.
algorithm: sac
default_for: [PyBullet]
steps: 1000000
settings:
  hidden_sizes: [400, 300]
  learning_rate: 7.3e-4
  gamma: 0.98
  tau: 0.02
  buffer_size: 300000
  learning_starts: 10000
  train_freq: 8
  gradient_steps: 8
