# rl-zoo3 2.9's values for LunarLanderContinuous-v3.
algorithm: sac
default_for: [Box2D]
steps: 500000
settings:
  hidden_sizes: [400, 300]
  learning_rate: {start: 7.3e-4, end: 0}
  tau: 0.01
  learning_starts: 10000
