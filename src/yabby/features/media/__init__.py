"""Speech, generated pictures and screenshots."""
