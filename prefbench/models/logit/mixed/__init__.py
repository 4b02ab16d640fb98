"""The mixed logit: each person is a logit, with tastes drawn once from a normal distribution."""
