#' # Four giants among the stars of Cygnus OB1
#'
#' The logarithms of the surface temperature and the light of 47 stars, from Rousseeuw and Leroy's *Robust Regression
#' and Outlier Detection*, as distributed in the R package `robustbase` (`starsCYG`, GPL-2 or later).

data "data/stars.csv"

#' Least squares says that hotter stars are dimmer, if anything.

plain = light ~ temperature

#' Four cool, bright giants have pulled the line to themselves, which hides them from its residuals. A fit that they
#' cannot pull shows them.

outliers plain

#' Among the rest, hotter stars are brighter.

light ~ temperature, method=mm
light ~ temperature, robust=trim(0.2)
