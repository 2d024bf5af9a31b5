# rl-zoo3 2.9's values for LunarLander-v3.
algorithm: ppo
default_for: [Box2D]
steps: 1000000
settings:
  n_envs: 16
  rollout_steps: 16384
  epochs: 4
  gamma: 0.999
  gae_lambda: 0.98
  ent_coef: 0.01
