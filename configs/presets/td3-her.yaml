# td3-robotics with hindsight replay, for SB3 and Tianshou.
algorithm: td3
steps: 1000000
settings:
  hidden_sizes: [256, 256, 256]
  learning_rate: 1.0e-3
  gamma: 0.95
  tau: 0.05
  batch_size: 256
  learning_starts: 1000
  exploration: gaussian
  noise_std: 0.2
  hindsight: future
  hindsight_goals: 4
