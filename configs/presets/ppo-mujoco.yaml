# PPO as benchmarked by Henderson et al. 2018, "Deep reinforcement learning that matters", by way of PFRL's
# reproduction (examples/mujoco/reproduction/ppo). Not followed: hidden layers start orthogonal with gain sqrt 2, not
# 1; the normaliser is updated at each step, not each rollout; actions are rescaled to the bounds.
algorithm: ppo
default_for: [MuJoCo]
steps: 2000000
evaluation: {every: 100000, episodes: 100}
settings:
  hidden_sizes: [64, 64]
  rollout_steps: 2048
  batch_size: 64
  epochs: 10
  learning_rate: 3.0e-4
  vf_coef: 1
  max_grad_norm: null
  gamma: 0.995
  gae_lambda: 0.97
  normalize_observations: true
  observation_clip: 5
