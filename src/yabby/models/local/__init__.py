"""Models that run on this computer, with llama.cpp in a process of their own."""
