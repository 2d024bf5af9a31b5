# rl-zoo3 2.9's values for HalfCheetah-v4.
algorithm: ddpg
default_for: [MuJoCo]
steps: 1000000
settings:
  learning_starts: 10000
  exploration: gaussian
  noise_std: 0.1
