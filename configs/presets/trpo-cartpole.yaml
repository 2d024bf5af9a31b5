algorithm: trpo
default_for: [CartPole-v1]
steps: 80000
settings:
  n_envs: 8
  rollout_steps: 1024
  gae_lambda: 0.98
  epochs: 20
