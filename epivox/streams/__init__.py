"""This package brings recordings in from people and devices, and carries them to the workers."""
