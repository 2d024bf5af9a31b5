algorithm: trpo
default_for: [Acrobot-v1]
steps: 80000
settings:
  n_envs: 8
  rollout_steps: 2048
  normalize_observations: true
  normalize_rewards: true
