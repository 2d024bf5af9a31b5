# rl-zoo3 2.9's values for DQN on LunarLander-v3. Not followed: gradients are not clipped, and the target interval is
# a multiple of train_freq.
algorithm: double-dqn
default_for: [Box2D]
steps: 100000
settings:
  hidden_sizes: [256, 256]
  learning_rate: 6.3e-4
  batch_size: 128
  buffer_size: 50000
  learning_starts: 128
  gradient_steps: 4
  target_update_interval: 248
  epsilon: {start: 1, end: 0.1, fraction: 0.12}
