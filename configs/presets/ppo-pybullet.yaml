# rl-zoo3 2.9's values for HalfCheetahBulletEnv-v0. Not followed: state-dependent exploration, which only SB3 has.
# Without it the noise starts wider and the steps are PPO's usual ones.
algorithm: ppo
default_for: [PyBullet]
steps: 2000000
settings:
  n_envs: 16
  rollout_steps: 8192
  batch_size: 128
  gae_lambda: 0.9
  hidden_sizes: [256, 256]
  activation: relu
  log_std_init: -1
  normalize_observations: true
  normalize_rewards: true
  reward_clip: 10
