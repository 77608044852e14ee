"""Skills: finding, approving, installing and running them, and the profiles that their commands get."""
