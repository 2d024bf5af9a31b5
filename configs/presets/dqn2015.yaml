# Mnih et al. 2015, "Human-level control through deep reinforcement learning", by way of PFRL's reproduction
# (examples/atari/reproduction/dqn). 50 million steps are 200 million frames. Not followed: its centred RMSprop, with
# decay 0.95 and 0.01 inside the root, on a loss summed over the batch. Torch's plain RMSprop stands in, with eps =
# sqrt(0.01) / 32. The paper's score is that of the best policy on 30 more episodes of at most 4500 steps, which is a
# job for `rlcompare evaluate`.
algorithm: dqn
steps: 50000000
evaluation: {every: 250000, steps: 125000, epsilon: 0.05}
settings:
  hidden_sizes: []
  initialization: lecun
  optimizer: rmsprop
  learning_rate: 2.5e-4
  optimizer_eps: 3.125e-3
  buffer_size: 1000000
  batch_size: 32
  learning_starts: 50000
  train_freq: 4
  target_update_interval: 10000
  epsilon: {start: 1, end: 0.1, steps: 1000000}
