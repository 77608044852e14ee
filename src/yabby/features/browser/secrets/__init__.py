"""Types the owner's stored secrets into pages, and keeps their values from coming back."""
