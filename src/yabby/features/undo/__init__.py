"""Taking back changes to files, and answering the changes that are held for the owner."""
