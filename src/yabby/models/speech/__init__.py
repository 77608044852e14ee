"""Speaking and listening: with piper and faster-whisper on this computer, or through a provider."""
