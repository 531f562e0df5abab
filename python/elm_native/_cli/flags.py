"""The library's messages, in the words of the command line."""

import re

# Each pattern holds enough of a message that a user's own text is unlikely to match it.
_WORDING = {
    r"\b(task|missing|loss|effort)='(\w+)'": r"--\1 \2",
    r"\bordered=True": "--ordered",
    r"\bordered=False": "--no-ordered",
    r"^X (?=has|is|lacks|holds)": "The table ",
    r"^y (?=has|is|holds|looks)": "The target ",
    r"(?<=, but )X (?=has|holds)|(?<=, which )X (?=does)": "the table ",
    r"(?<=, but )y (?=has|is|now)|(?<=integers of )y ": "the target ",
    r"^The hidden layer's outputs, y or": "The hidden layer's outputs, the targets or",
    r"^sample_weight ": "The column of --weight ",
    r"^groups ": "The column of --group ",
    r"^With groups and": "With --group and",
    r"^(monotone|metric|alpha) (?=needs|names|must|is too)": r"--\1 ",
    r"^Unable to allocate (.+?) for an array.*": r"There is not enough memory for another \1.",
    # These remedies have no flag.
    r", or fit with dtype='float64'|; solver='svd' avoids this| with solver='auto'": "",
    r", as with hidden=model.features| Pass validation=\.": "",
    r"Use scale='auto', or bring": "Bring",
    r"Pass it as floats, with": "Pass",
    r": by its type in a frame, or by --": " by --",
    # A place in a batch is not a line of the file.
    r" at row \d+(?=\. Use the squared)": "",
    r"Fit with dtype='float64'": "Fit it again",
}


def in_flags(message: str) -> str:
    for pattern, replacement in _WORDING.items():
        message = re.sub(pattern, replacement, message)
    return message
