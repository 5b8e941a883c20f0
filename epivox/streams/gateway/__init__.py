"""The gateway takes screenings from devices, and gives them their results."""
