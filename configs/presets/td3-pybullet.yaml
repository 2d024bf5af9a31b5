# rl-zoo3 2.9's values for HalfCheetahBulletEnv-v0.
algorithm: td3
default_for: [PyBullet]
steps: 1000000
settings:
  learning_rate: 7.0e-4
  gamma: 0.98
  buffer_size: 200000
  learning_starts: 10000
  exploration: gaussian
  noise_std: 0.1
