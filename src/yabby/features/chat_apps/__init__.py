"""Adding and removing an account in a chat app. The adapters themselves are in `yabby.channels`."""
