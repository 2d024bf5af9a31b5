import os

# Before torch is imported: tests run side by side, and several threads each would only fight over the cores.
os.environ["OMP_NUM_THREADS"] = "1"
