#' # How far to trust a result
#'
#' Simulated reaction times: a sedative adds 50 ms, and two people had a lapse of attention.

data "data/reaction.csv"

#' Does the conclusion depend on the method?

sensitivity ms ~ drug
plot

#' Which test would find the effect more often, in samples from a population like this one?

simulate ms ~ drug, n=observed
simulate ms ~ drug, n=observed, robust=trim(0.2)

#' The t interval of a skewed mean covers less than it claims, even with 100 values.

data empty(1000000)
let y = rlnorm(n())
simulate y ~ 1, sizes=[20, 100]
plot
