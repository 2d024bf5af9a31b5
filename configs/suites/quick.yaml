# Whether each library learns at all, on-policy and from replay: rlcompare check quick
# The bounds lie far from what an untrained policy scores, which is about 10 to 50 on CartPole.

ppo-cartpole:
  algorithm: ppo
  env: CartPole-v1
  steps: 12288
  # Greedy, an untrained policy can balance by luck: with seed 0, PFRL's and Tianshou's score 220.
  evaluation: {every: 1024, episodes: 5, sample_actions: true}
  settings: {epochs: 10, learning_rate: 2.0e-3, clip_range: 0.2}
  pass_criteria: {min_return: 120, measure: best}
  stop: {at_return: 120}

dqn-cartpole:
  algorithm: dqn
  env: CartPole-v1
  steps: 6144
  evaluation: {every: 512, episodes: 5}
  settings:
    hidden_sizes: [64, 64]
    gamma: 0.95
    normalize_observations: true
    reward_scale: 0.1
    learning_starts: 512
    train_freq: 32
    gradient_steps: 8
    target_update_interval: 64
    epsilon: {start: 1, end: 0.05, fraction: 0.3}
  pass_criteria: {min_return: 120, measure: best}
  stop: {at_return: 120}
