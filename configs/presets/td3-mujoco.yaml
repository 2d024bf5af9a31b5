# Fujimoto et al. 2018, "Addressing function approximation error in actor-critic methods", by way of PFRL's
# reproduction (examples/mujoco/reproduction/td3). Not followed: the paper takes 10,000 random steps on HalfCheetah
# and Ant only, and 1000 elsewhere.
algorithm: td3
default_for: [MuJoCo]
steps: 1000000
evaluation: {every: 5000, episodes: 10}
settings:
  hidden_sizes: [400, 300]
  learning_rate: 1.0e-3
  batch_size: 100
  learning_starts: 10000
  exploration: gaussian
  noise_std: 0.1
