# The values that rl-zoo3 tuned for SB3.
algorithm: ppo
default_for: [CartPole-v1]
steps: 100000
settings:
  n_envs: 8
  rollout_steps: 256
  batch_size: 256
  epochs: 20
  gamma: 0.98
  gae_lambda: 0.8
  learning_rate: {start: 1.0e-3, end: 0}
  clip_range: {start: 0.2, end: 0}
