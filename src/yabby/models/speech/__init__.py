"""Text to speech and speech to text: with piper and faster-whisper on this computer, or through a provider."""
