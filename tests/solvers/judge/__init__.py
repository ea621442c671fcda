"""Random equations, and a judge that reads every cell of a default solve against a reference.

`cases.draw` makes a case and `verdicts.judge` tries it. Only the latter imports the product.
"""
