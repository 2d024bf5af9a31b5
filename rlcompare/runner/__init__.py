"""Running a plan: the command holds a `Pool`, whose server forks one worker for each task."""
