"""The parts of the sandbox that make or filter Linux system calls: Landlock, seccomp and the broker.

The supervisor imports these for every command, without site-packages, so they use the standard library alone.
"""
