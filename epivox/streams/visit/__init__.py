"""A visit asks one person for consent, records them, and tells them the answer.

It runs in the same way at a kiosk, in a browser and on a telephone. Nothing here needs NumPy.
"""
