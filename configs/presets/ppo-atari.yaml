# rl-zoo3 2.9's values for Atari. 10 million steps are 40 million frames.
algorithm: ppo
default_for: [Atari]
steps: 10000000
settings:
  hidden_sizes: []
  n_envs: 8
  rollout_steps: 1024
  batch_size: 256
  epochs: 4
  learning_rate: {start: 2.5e-4, end: 0}
  clip_range: {start: 0.1, end: 0}
  ent_coef: 0.01
