#' # Events, counts and ratings
#'
#' The three data sets come from the R package `MASS` (GPL-2 or GPL-3), which accompanies Venables and Ripley's
#' *Modern Applied Statistics with S*.
#'
#' ## Low birth weight
#'
#' `birthwt`: 189 births at a hospital in Springfield, Massachusetts, in 1986. `lwt` is the mother's weight in pounds.

data "data/births.csv"
low ~ lwt + smoke + ht

#' `ftv` counts early visits to a doctor. One mother made six, so that level predicts its outcome perfectly: separation.

low ~ lwt + factor(ftv)
low ~ lwt + factor(ftv), method=firth, test=lrt

#' ## Days absent from school
#'
#' `quine`: 146 children in New South Wales. The counts vary far more than Poisson's would.

data "data/absences.csv"
Days ~ Eth + Lrn, family=poisson
Days ~ Eth + Lrn, family=negbin

#' ## Satisfaction with housing
#'
#' `housing`: 1,681 householders in Copenhagen, as a table of counts.

data "data/housing.csv"
let Sat = ordered(Sat, levels=["Low", "Medium", "High"])
Sat ~ Cont + Type, freq=Freq
Sat ~ Cont + Type, freq=Freq, method=multinomial
