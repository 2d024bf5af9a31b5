algorithm: a2c
default_for: [CartPole-v1]
steps: 160000
settings:
  n_envs: 16
  rollout_steps: 256
  gae_lambda: 0.95
  learning_rate: {start: 2.0e-3, end: 0}
  normalize_observations: true
  reward_scale: 0.1
