"""The resident process. It takes messages from chat apps and HTTP, runs turns side by side, and delivers replies."""
