#' # Schooling and family size in Botswana
#'
#' The 1988 Demographic and Health Survey of Botswana: 4,361 women. The data are `fertil2` from
#' J. M. Wooldridge's *Introductory Econometrics*, as distributed in the R package `wooldridge` (GPL-3).

data "data/fertility.csv"
let area = factor(urban, labels=["rural", "urban"])

#' Among women of 35 and over, do those in towns have fewer living children?

children ~ area, where=age >= 35

#' Does schooling go with smaller families in both? Least trimmed squares fits the four fifths of the women
#' whom a line fits best, so a few very large families cannot steer it.

m = children ~ educ | area, where=age >= 35, robust=trim(0.2), ci=0.95

#' The fit in each area, with the women whom it leaves out:

plot m, kind=scatter
