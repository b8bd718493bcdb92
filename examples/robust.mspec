#' # When two values hide an effect
#'
#' Fifty people's reaction times in milliseconds, under a sedative or a placebo. The data are simulated: normal with
#' an SD of 40, 50 ms slower under the sedative, and with an occasional lapse of attention that adds 300 to 900 ms.

data "data/reaction.csv"
ms ~ drug

#' The difference in means is close to the truth, and yet the test finds nothing. Two lapses have made the standard
#' error four times what the other 48 values would give. Trimming keeps them from doing so.

ms ~ drug, robust=trim(0.2)

#' The median and the ranks ask slightly different questions. Do they agree?

ms ~ drug, robust=median
ms ~ drug, robust=rank

#' Yuen's test takes its p-value from Student's t. The bootstrap and a permutation test do without that.

ms ~ drug, robust=trim(0.2), boot=t, test=permutation
