# rl-zoo3 2.9's values for FetchPush.
algorithm: tqc
default_for: [Robotics]
steps: 1000000
settings:
  hidden_sizes: [512, 512, 512]
  learning_rate: 1.0e-3
  gamma: 0.95
  tau: 0.05
  batch_size: 2048
  learning_starts: 1000
  hindsight: future
  hindsight_goals: 4
