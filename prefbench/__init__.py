"""Which preference model predicts what a person will prefer?"""

__version__ = "0.1.0"
