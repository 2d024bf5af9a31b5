# The study of docs/study.md: three libraries out of the box, and with matched settings, which are the presets'.
libraries: [sb3, pfrl, tianshou]
mode: both
seeds: 10
algorithms:
  - {algorithm: ppo, envs: CartPole-v1, steps: 32000, evaluation: {every: 4000}}
  - {algorithm: ppo, envs: Hopper-v5, steps: 48000, evaluation: {every: 6000, episodes: 10}}
  - {algorithm: dqn, envs: Acrobot-v1, steps: 20000, evaluation: {every: 2000}}
  - {algorithm: sac, envs: Pendulum-v1, steps: 16000, evaluation: {every: 2000}}
