algorithm: a2c
default_for: [Acrobot-v1]
steps: 160000
settings:
  n_envs: 16
  rollout_steps: 80
  normalize_observations: true
  normalize_rewards: true
