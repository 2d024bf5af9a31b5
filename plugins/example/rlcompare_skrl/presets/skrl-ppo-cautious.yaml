algorithm: ppo
settings:
  n_envs: 8
  rollout_steps: 1024
  batch_size: 128
  learning_rate: 1.0e-3
  kl_threshold: 0.02
