# rl-zoo3 2.9's values for LunarLanderContinuous-v3.
algorithm: td3
default_for: [Box2D]
steps: 300000
settings:
  gamma: 0.98
  buffer_size: 200000
  learning_starts: 10000
  exploration: gaussian
  noise_std: 0.1
