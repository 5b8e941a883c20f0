"""A kiosk screens people at a microphone and a terminal, and keeps working while offline."""
