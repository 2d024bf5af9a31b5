algorithm: ppo
default_for: [InvertedPendulum-v5]
steps: 80000
settings:
  n_envs: 8
  rollout_steps: 1024
  batch_size: 128
  epochs: 10
  learning_rate: {start: 1.0e-3, end: 0}
  normalize_observations: true
  normalize_rewards: true
