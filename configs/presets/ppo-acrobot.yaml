algorithm: ppo
default_for: [Acrobot-v1]
steps: 100000
settings:
  n_envs: 8
  rollout_steps: 1024
  batch_size: 128
  epochs: 4
  learning_rate: 1.0e-3
  normalize_observations: true
  normalize_rewards: true
