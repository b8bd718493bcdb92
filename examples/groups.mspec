#' # Comparing means
#'
#' Four experiments, from two groups to repeated measures. The data are `ToothGrowth`, `sleep`, `chickwts` and
#' part of `ChickWeight`, from R's package `datasets` (GPL-2 or GPL-3).
#'
#' ## Two independent groups
#'
#' Sixty guinea pigs got vitamin C as orange juice (OJ) or as ascorbic acid (VC), at one of three doses. `len` is the
#' length of the cells that grow their teeth. Does the source matter? Look at the interval before the p-value: which
#' differences can these data not rule out?

teeth = data "data/teeth.csv"
len ~ supp

#' ## Two factors
#'
#' That comparison counted the effect of the dose as noise. With the dose in the model, the residual standard error is
#' half the SDs above. The interaction asks whether the gap between the sources depends on the dose.

len ~ supp * factor(dose)

#' It does, so one difference cannot describe it. Estimate the gap at each dose.

len ~ supp | dose

#' ## Pairs
#'
#' Ten patients tried two sleeping drugs; the values are extra hours of sleep. Each patient is their own control, so
#' the test is of ten differences. How does their SD compare with that of either column?

data "data/sleep.csv"
[drug1, drug2] ~ 1
describe drug1 + drug2

#' ## Several groups
#'
#' Seventy-one chicks were given one of six feeds. The F test says that the feeds differ. The fifteen pairwise
#' intervals say which do, and all fifteen hold together with 95% confidence.

data "data/feeds.csv"
weight ~ feed

#' Had the question been only "which feeds do worse than casein?", five one-sided comparisons would do, and each
#' would be sharper. That choice must be made before seeing the data.

weight ~ feed, variance=equal, posthoc=dunnett, alternative=less

#' ## Repeated measures
#'
#' Chicks on four diets were weighed at 0, 10 and 20 days. Weights of one chick are not independent, and `id=` says
#' so. Which row of the table asks whether the diets change the *rate* of growth? Some chicks were not weighed to
#' the end: how might leaving them out bias the answer?

data "data/growth.csv"
let diet = factor(Diet)
let day = factor(Time)
weight ~ diet * day, id=Chick
