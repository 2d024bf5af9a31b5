# rl-zoo3 2.9's values for BipedalWalker-v3.
algorithm: ppo
default_for: [BipedalWalker-v3, BipedalWalkerHardcore-v3]
steps: 5000000
settings:
  n_envs: 32
  rollout_steps: 65536
  gamma: 0.999
  clip_range: 0.18
  normalize_observations: true
  normalize_rewards: true
  reward_clip: 10
