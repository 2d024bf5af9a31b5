# rl-zoo3 2.9's values for Atari. Not followed: TensorFlow's form of RMSprop, with 1e-5 inside the root. Torch's
# stands in, with eps = sqrt(1e-5).
algorithm: a2c
default_for: [Atari]
steps: 10000000
settings:
  hidden_sizes: []
  n_envs: 16
  rollout_steps: 80
  ent_coef: 0.01
  vf_coef: 0.25
  optimizer_eps: 3.2e-3
