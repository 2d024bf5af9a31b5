# rl-zoo3 2.9's values for HalfCheetahBulletEnv-v0, which are also BipedalWalker's. Not followed, because Tianshou
# cannot: 25 iterations of conjugate gradients, and a critic trained in minibatches.
algorithm: trpo
default_for: [PyBullet, Box2D]
steps: 2000000
settings:
  n_envs: 2
  rollout_steps: 2048
  epochs: 80
  normalize_observations: true
  normalize_rewards: true
  reward_clip: 10
