#' # Professors' salaries
#'
#' The nine-month salaries of 397 professors at one US college in 2008-09. The data are `Salaries` from the R package
#' `carData` (Fox, Weisberg and Price; GPL-2 or later), with columns and levels renamed. `phd` and `service` are years
#' since the doctorate and in service.

data "data/salaries.csv"
let rank = factor(rank, levels=["assistant", "associate", "full"])
let pay = salary / 1000

#' Women are paid less on average. How much of the gap is left at the same rank, discipline and seniority?

raw = pay ~ sex, method=ols, se=hc3
plain = pay ~ sex + rank + discipline + phd + service
diagnose plain

#' The spread of pay grows with rank, so from here on the standard errors are ones that allow for that.

full = plain, se=hc3
anova full
compare raw, full
test full, hypothesis=phd + service == 0

#' What the model says, in thousands of dollars.

means full ~ rank
margins full ~ sex
predict full, at=grid(rank="full", sex=["female", "male"], phd=25, service=20)

#' A smaller model predicts about as well.

small = select full, search=all, by=bic
validate full, folds=loo
validate small, folds=loo

table raw, full, small
