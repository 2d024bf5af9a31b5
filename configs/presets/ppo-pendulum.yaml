algorithm: ppo
default_for: [Pendulum-v1]
steps: 160000
settings:
  n_envs: 8
  rollout_steps: 2048
  batch_size: 128
  gamma: 0.9
  learning_rate: {start: 2.0e-3, end: 0}
  reward_scale: 0.1
