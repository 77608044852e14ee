"""What the agent learns from its work: proposed skills, and the archiving of unused skills and tools."""
