"""Every pattern that reads English or Chinese. No model takes part."""
