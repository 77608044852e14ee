"""The path of one tool call: through the gate, into the journal, and between two snapshots."""
