"""What several families of methods say alike. A pair is the cause and the mend of a refusal."""

CHECK_ROWS = "Check the column and the rows that are kept."
EXACT_FIT = "The fit is exact, so there is no error from which to take tests or intervals."
TOO_FEW_ROWS = "There are no more rows than coefficients.", "Use fewer terms, or more rows."
ZERO_COLUMNS = "Every column of the model is zero.", "Add an intercept or another term."


def constant(response: str) -> tuple[str, str]:
    return f"`{response}` is constant.", CHECK_ROWS
