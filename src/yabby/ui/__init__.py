"""What the front ends and the features share for showing things: in a terminal, and in the web app."""
