# After the values that rl-zoo3 tuned for SB3, on a shorter budget.
algorithm: ppo
default_for: [MountainCar-v0]
steps: 400000
settings:
  n_envs: 16
  rollout_steps: 256
  epochs: 4
  gae_lambda: 0.98
  normalize_observations: true
  normalize_rewards: true
