# TRPO as benchmarked by Henderson et al. 2018, "Deep reinforcement learning that matters", by way of PFRL's
# reproduction (examples/mujoco/reproduction/trpo). Not followed, because Tianshou cannot: 20 iterations of conjugate
# gradients, and 5 passes of the critic in batches of 64. The critic makes 80 steps on the whole rollout instead. In
# the other libraries, `--set cg_steps=20 --set epochs=5 --set batch_size=64` restores both. Initialisation,
# normaliser and actions differ as in ppo-mujoco.
algorithm: trpo
default_for: [MuJoCo]
steps: 2000000
evaluation: {every: 100000, episodes: 100}
settings:
  hidden_sizes: [64, 64]
  rollout_steps: 5000
  max_kl: 0.01
  learning_rate: 1.0e-3
  epochs: 80
  gamma: 0.995
  gae_lambda: 0.97
  normalize_observations: true
  observation_clip: 5
