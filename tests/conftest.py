import os

# Before torch is imported: tests run side by side, and several threads each would only fight over the cores.
os.environ["OMP_NUM_THREADS"] = "1"
# Without a key of their own, tests would make one in the home of whoever runs them.
os.environ["RLCOMPARE_KEY"] = "the key of the test suite"
