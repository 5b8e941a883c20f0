"""One visit, the same at a kiosk, in a browser and on a telephone. Nothing here needs NumPy."""
