"""One class for each kind of column. Nothing else decides what a column is, or what a cell says."""

from .base import Column, Conventions, SetAside
from .category import MISSING, MOST_ONE_HOT_CATEGORIES, UNSEEN, Category
from .date import Date
from .number import Number
from .text import Documents, Text, Vocabulary

__all__ = [
    "MISSING",
    "MOST_ONE_HOT_CATEGORIES",
    "UNSEEN",
    "Category",
    "Column",
    "Conventions",
    "Date",
    "Documents",
    "Number",
    "SetAside",
    "Text",
    "Vocabulary",
]
