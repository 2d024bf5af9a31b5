"""Training on Slurm: the command packs runs into jobs and waits, and each job trains its pack with a pool."""
