"""A referral code can be spelled on a numeric keypad, with two keys for each letter.

One key for each letter would be shorter, but many codes would then share their keys, and a person
could erase a stranger's screening.
"""

CODE_LENGTH = 12
LETTERS_ON_KEYS = dict(enumerate(["ABC", "DEF", "GHI", "JKL", "MNO", "PQRS", "TUV", "WXYZ"], 2))

SPELLING = {f"{digit}0": digit for digit in "234567"} | {
    f"{key}{place}": letter
    for key, letters in LETTERS_ON_KEYS.items()
    for place, letter in enumerate(letters, 1)
}
"""This maps a key and a letter's place on it to that letter. Place 0 is the key's own digit."""
