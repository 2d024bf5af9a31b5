# rl-zoo3 2.9's values for HalfCheetah-v4.
algorithm: a2c
default_for: [MuJoCo]
steps: 1000000
settings:
  normalize_observations: true
  normalize_rewards: true
  reward_clip: 10
