algorithm: a2c
default_for: [Pendulum-v1]
steps: 400000
settings:
  n_envs: 16
  rollout_steps: 128
  gamma: 0.9
  gae_lambda: 0.9
  learning_rate: {start: 2.0e-3, end: 0}
  normalize_observations: true
  normalize_rewards: true
