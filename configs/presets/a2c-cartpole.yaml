algorithm: a2c
default_for: [CartPole-v1]
steps: 160000
settings:
  n_envs: 8
  rollout_steps: 40
  learning_rate: {start: 1.0e-3, end: 0}
