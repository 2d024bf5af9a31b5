# Haarnoja et al. 2018, "Soft actor-critic algorithms and applications", by way of PFRL's reproduction
# (examples/mujoco/reproduction/soft_actor_critic). Not followed: this is Hopper's budget. HalfCheetah, Walker2d and
# Ant get 3 million steps there, and Humanoid 10 million.
algorithm: sac
default_for: [MuJoCo]
steps: 1000000
evaluation: {every: 10000, episodes: 10}
settings:
  hidden_sizes: [256, 256]
  initialization: xavier
  learning_rate: 3.0e-4
  batch_size: 256
  learning_starts: 10000
