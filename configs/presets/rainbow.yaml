# Hessel et al. 2018, "Rainbow: combining improvements in deep reinforcement learning", by way of PFRL's reproduction
# (examples/atari/reproduction/rainbow). The six parts of Rainbow are the algorithm's defaults. The target is copied
# every 32,000 frames, as in Dopamine's settings for the paper; PFRL takes that number as steps. Not followed:
# evaluation acts on the mean weights, without their noise; the first 20,000 actions are uniform; and importance
# weights are divided by the largest of the batch, not of the buffer. The paper's score is that of the best policy on
# 200 more episodes.
algorithm: rainbow
default_for: [Atari]
steps: 50000000
evaluation: {every: 250000, steps: 125000, max_episode_steps: 27000}
settings:
  image_features: null
  hidden_sizes: [512]
  learning_rate: 6.25e-5
  optimizer_eps: 1.5e-4
  buffer_size: 1000000
  batch_size: 32
  learning_starts: 20000
  train_freq: 4
  target_update_interval: 8000
