"""Release and grade the book's assignments: ``python -m course --help``.

The teaching guide, ``book/teaching.md``, is the manual.
"""
