algorithm: trpo
default_for: [Pendulum-v1]
steps: 160000
settings:
  n_envs: 8
  rollout_steps: 2048
  gamma: 0.9
  learning_rate: 1.0e-2
  epochs: 20
  reward_scale: 0.1
