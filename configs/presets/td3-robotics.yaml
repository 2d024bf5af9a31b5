# After rl-zoo3 2.9's values for TQC on FetchPush, with smaller layers and batches. It leaves out hindsight replay,
# which PFRL lacks and most sparse goals need: td3-her has it.
algorithm: td3
default_for: [Robotics]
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
