# rl-zoo3 2.9's values for LunarLander-v3.
algorithm: a2c
default_for: [Box2D]
steps: 200000
settings:
  n_envs: 8
  rollout_steps: 40
  gamma: 0.995
  learning_rate: {start: 8.3e-4, end: 0}
  ent_coef: 1.0e-5
