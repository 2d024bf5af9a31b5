# rl-zoo3 2.9's values for HalfCheetahBulletEnv-v0. Not followed: state-dependent exploration, which only SB3 has.
# Without it the noise starts wider.
algorithm: a2c
default_for: [PyBullet]
steps: 2000000
settings:
  n_envs: 4
  rollout_steps: 32
  gae_lambda: 0.9
  vf_coef: 0.4
  learning_rate: {start: 9.6e-4, end: 0}
  initialization: torch
  log_std_init: -1
  normalize_observations: true
  normalize_rewards: true
  reward_clip: 10
