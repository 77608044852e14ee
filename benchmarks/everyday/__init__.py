"""The parts of `tasks.py`: the tasks, the site that they use, and how each agent is given one."""
